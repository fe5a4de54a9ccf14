"""Renders the parts of a run's pods that all frameworks share. These are pure functions."""
