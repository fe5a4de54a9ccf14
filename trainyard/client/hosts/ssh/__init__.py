"""The way to the hosts over SSH."""
