"""What follows from a run's declaration: its roles, its ranks, its commands and its files."""
