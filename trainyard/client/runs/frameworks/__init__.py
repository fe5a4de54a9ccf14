"""Renders a run as a job object. These are pure functions, with one module for each way to start the ranks."""
