"""Telling the user about long work."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str], None]


@contextmanager
def report_progress(report: Report, activity: str, every: float = 20) -> Iterator[None]:
    """Reports an activity when it starts, and again with the time spent for as long as it lasts."""
    started, done = time.monotonic(), threading.Event()

    def repeat() -> None:
        while not done.wait(every):
            report(f"{activity} ({time.monotonic() - started:.0f} s so far)")

    report(activity)
    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
