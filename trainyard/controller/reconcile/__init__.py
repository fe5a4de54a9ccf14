"""Moves one run from its present state to the next."""
