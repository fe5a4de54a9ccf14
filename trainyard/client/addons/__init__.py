"""What runs in the cluster beside training, and the volumes' objects. Pure functions of the site."""
