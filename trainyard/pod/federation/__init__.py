"""A site's end of a federation. This runs on Python 3.7."""
