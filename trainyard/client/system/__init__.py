"""This machine: commands, files and processes."""
