"""The Pulumi provider. Each kind of resource has a handler, and resources are updated in place, never replaced."""
