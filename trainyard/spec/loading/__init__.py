"""Reads and writes stack files, and reports each problem with its line."""
