"""The platform half of a stack file: the cluster, its hosts, its teams and its volumes."""
