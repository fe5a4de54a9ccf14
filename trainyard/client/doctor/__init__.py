"""`doctor`: what is wrong with the hosts and the cluster. It changes nothing."""
