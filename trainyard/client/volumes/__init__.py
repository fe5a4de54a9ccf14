"""The client's side of volumes: their Kubernetes objects, filling them, copying files, and finding their users."""
