"""Waiting, always with a deadline."""

import time
from collections.abc import Callable

from trainyard.errors import TrainyardError
from trainyard.system.orphans import cancelled


def wait_until(obstacle: Callable[[], str | None], timeout: float, interval: float = 0.25) -> None:
    """Polls until `obstacle` finds none. Past the timeout, the last obstacle is the error."""
    deadline = time.monotonic() + timeout
    while (found := obstacle()) is not None:
        if time.monotonic() > deadline:
            raise TrainyardError(f"Gave up after {timeout:.0f} s: {found}")
        if cancelled.wait(interval):
            raise TrainyardError(f"Interrupted: {found}")
