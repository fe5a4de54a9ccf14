"""Job manifests -> a stack file whose runs render as the same jobs."""
