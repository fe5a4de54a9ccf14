"""Converts job manifests to a stack file whose runs render as the same jobs."""
