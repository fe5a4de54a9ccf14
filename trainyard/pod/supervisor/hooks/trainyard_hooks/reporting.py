"""Tells the supervisor when a rank joins its group, and when a script dies of an exception."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .run import is_rank, tell

_SHELLS = ("sh", "ash", "bash", "dash", "zsh")
_GLOO_SECONDS = 0.3


def report_group(c10d: Any) -> None:
    """Patches `init_process_group` to report joining. A script that a shell started also reports how it ends."""
    join = c10d.init_process_group

    @functools.wraps(join)
    def init_process_group(*arguments: Any, **options: Any) -> Any:
        tell("joining")
        result = join(*arguments, **options)
        tell("joined", c10d.get_world_size())
        return result

    c10d.init_process_group = init_process_group
    atexit.register(_let_gloo_finish, c10d)
    tell("imported")
    with suppress(OSError):
        if not is_rank() and sys.argv[0] != "-c" and Path(f"/proc/{os.getppid()}/exe").resolve().name in _SHELLS:
            _report_outcome(" ".join(Path(word).name for word in sys.argv[:1]))


def _let_gloo_finish(c10d: Any) -> None:
    """Gloo's threads need the GIL to drop their last tensor, and abort the process if Python has shut down by then.

    `destroy_process_group` would wait for them too, but also for collectives that no peer will ever join.
    """
    if c10d.is_initialized():
        time.sleep(_GLOO_SECONDS)


def _report_outcome(script: str) -> None:
    original_hook = sys.excepthook

    def excepthook(*error: Any) -> None:
        atexit.unregister(tell)
        tell("failed", script)
        original_hook(*error)

    sys.excepthook = excepthook
    atexit.register(tell, "finished", script)
