"""A federation's coordinator. It runs in an image of its own, with Flower; the command line takes only `keys`."""
