"""The way to a stack's cluster, and its credentials on this machine."""
