"""In the cluster: takes each `Run` through its life, whether or not any `pulumi up` is running."""
