"""Tells the supervisor when a rank joins its group, and when a script dies of an exception."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .run import is_rank, tell

_SHELLS = ("sh", "ash", "bash", "dash", "zsh")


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
    tell("imported")
    with suppress(OSError):
        if not is_rank() and sys.argv[0] != "-c" and Path(f"/proc/{os.getppid()}/exe").resolve().name in _SHELLS:
            _report_outcome(" ".join(Path(word).name for word in sys.argv[:1]))


def _report_outcome(script: str) -> None:
    original_hook = sys.excepthook

    def excepthook(*error: Any) -> None:
        atexit.unregister(tell)
        tell("failed", script)
        original_hook(*error)

    sys.excepthook = excepthook
    atexit.register(tell, "finished", script)
