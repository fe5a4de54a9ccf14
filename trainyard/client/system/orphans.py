"""Ending with the Pulumi process that started us.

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
"""For what outlives our descendants, such as SSH's connection sharers."""


def kill_descendants(pid: int) -> None:
    import psutil

    # A child is stopped before its own children are listed, so that none is started behind our back.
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
    try:
        kill_descendants(os.getpid())
        for cleanup in list(cleanups):
            cleanup()
    finally:
        os._exit(1)


def exit_with_parent() -> None:
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        exit_with_descendants()

    threading.Thread(target=watch, daemon=True).start()
