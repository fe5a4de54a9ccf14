"""Connecting to a stack's cluster, and the cluster's credentials on this machine."""
