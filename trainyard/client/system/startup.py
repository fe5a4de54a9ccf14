"""For the command line, the Pulumi program and the provider, whose start a user waits for."""

import atexit
import gc


def tune_gc() -> None:
    """Imports make few cycles, and the end needs none collected. Looking for them took a fifth of a command's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
