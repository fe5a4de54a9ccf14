"""Speeds up the start of the command line, the Pulumi program and the provider."""

import atexit
import gc


def tune_gc() -> None:
    """Makes garbage collection rare, and skips it at exit. It is costly, and imports make few cycles."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
