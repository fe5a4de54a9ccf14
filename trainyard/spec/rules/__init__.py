"""Checks that span several keys of a stack file."""
