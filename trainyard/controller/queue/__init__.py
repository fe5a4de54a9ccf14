"""Decides when a run may have its GPUs."""
