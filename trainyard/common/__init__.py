"""Code that the user's machine and the controller share."""
