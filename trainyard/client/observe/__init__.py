"""Looking at a stack, without changing it."""
