"""The objects and addresses that clients and the controller agree on."""
