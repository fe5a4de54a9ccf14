"""A project on this machine: its files, its tools and its labs."""
