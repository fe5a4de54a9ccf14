"""Starts a pod's ranks. These programs run on the image's own Python, which may be 3.7."""
