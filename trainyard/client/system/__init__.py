"""Utilities for this machine: running commands, writing files, ending processes, reporting progress and waiting."""
