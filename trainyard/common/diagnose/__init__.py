"""Cluster facts -> the cause of a stuck or failed run. Pure functions."""
