"""A federation's coordinator. It runs in an image of its own, with Flower. The client imports only `keys`."""
