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
    """Polls until `not_ready_reason` returns None. On a timeout or Ctrl-C, raises with the last reason."""
    deadline = time.monotonic() + timeout
    while (reason := not_ready_reason()) is not None:
        if time.monotonic() > deadline:
            raise TrainyardError(f"Gave up after {timeout:.0f} s: {reason}")
        if cancelled.wait(interval):
            raise TrainyardError(f"Interrupted: {reason}")


def with_retries(download: Callable[[], _Result], errors: type[Exception]) -> _Result:
    """Calls `download` up to three times, so that one failed DNS lookup does not end a build of many minutes."""
    for pause in _RETRY_SECONDS:
        with suppress(errors):
            return download()
        time.sleep(pause)
    return download()
