"""In the pod: the program that prepares a run's files, starts its command, watches it and keeps what it writes.

It runs on a Python of its own, which has only the standard library. `hooks` runs on the Python of the run's image.
"""
