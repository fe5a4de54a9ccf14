"""The in-cluster controller. It reconciles each `Run` until it ends, whether or not `pulumi up` is running."""
