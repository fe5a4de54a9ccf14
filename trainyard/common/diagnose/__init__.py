"""Pure functions that find the cause of a stuck or failed run from the cluster's objects and logs."""
