"""The commands around a federation: inviting, accepting, bringing all sites up, and joining with no cluster."""
