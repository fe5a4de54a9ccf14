"""The Pulumi provider. Each kind of resource has a handler, and none is ever replaced."""
