"""The client's side of a federation: its commands, what it adds to a run's pods, and its status."""
