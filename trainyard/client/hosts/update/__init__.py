"""Changes to the hosts of a cluster that may be training."""
