"""A site's side of a federation, and the formats that it shares with the coordinator. This runs on Python 3.7."""
