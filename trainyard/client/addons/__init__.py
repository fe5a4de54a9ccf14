"""The add-ons that run in the cluster beside training: their Kubernetes objects, and when they are ready."""
