"""Waiting, always with a deadline."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from trainyard.client.system.orphans import cancelled
from trainyard.common.errors import TrainyardError

_Result = TypeVar("_Result")
_RETRY_SECONDS = (1, 4)


def wait_until(not_ready_reason: Callable[[], str | None], timeout: float, interval: float = 0.25) -> None:
    """Polls until `obstacle` finds none. Past the timeout, the last obstacle is the error."""
    deadline = time.monotonic() + timeout
    while (found := not_ready_reason()) is not None:
        if time.monotonic() > deadline:
            raise TrainyardError(f"Gave up after {timeout:.0f} s: {found}")
        if cancelled.wait(interval):
            raise TrainyardError(f"Interrupted: {found}")


def with_retries(download: Callable[[], _Result], errors: type[Exception]) -> _Result:
    """One failed lookup of a name should not end a build of many minutes."""
    for pause in _RETRY_SECONDS:
        with suppress(errors):
            return download()
        time.sleep(pause)
    return download()
