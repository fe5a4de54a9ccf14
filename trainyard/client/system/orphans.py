"""Ends this process and its descendants when the Pulumi process that started it ends.

Pulumi starts each plugin in a process group of its own, so a SIGKILL to the CLI reaches none of them.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

cancelled = threading.Event()
"""Set on Ctrl-C. Pulumi waits for work under way, so long work must watch this."""

cleanups: list[Callable[[], object]] = []
"""Called by `exit_with_descendants`, to end what is not a descendant, such as SSH's control masters."""


def kill_descendants(pid: int) -> None:
    """Kills all descendants of the process, but not the process itself."""
    import psutil

    # A child is stopped before its own children are listed, so that it cannot start one that we miss.
    found, unvisited = [], psutil.Process(pid).children()
    while unvisited:
        found.append(process := unvisited.pop())
        with suppress(psutil.Error):
            process.suspend()
            unvisited += process.children()
    for process in found:
        with suppress(psutil.Error):
            process.kill()


def exit_with_descendants() -> NoReturn:
    """Kills this process's descendants, runs the cleanups, and exits with status 1."""
    try:
        kill_descendants(os.getpid())
        for cleanup in list(cleanups):
            cleanup()
    finally:
        os._exit(1)


def exit_with_parent() -> None:
    """Starts a thread that ends this process and its descendants once its parent has ended."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        exit_with_descendants()

    threading.Thread(target=watch, daemon=True).start()
