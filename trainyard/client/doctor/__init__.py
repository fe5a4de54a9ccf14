"""`trainyard doctor`: finds what is wrong with the hosts and the cluster, and repairs nothing."""
