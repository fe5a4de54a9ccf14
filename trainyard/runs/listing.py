"""For a process that asks about every run of a stack. With many, one request for all is much faster."""

import functools
import threading
import time

from trainyard.kube.client import Kube
from trainyard.kube.kinds import RUN, Object

_ASKED_SINGLY = 8
_FRESH_SECONDS = 10


class _Listing:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace, self._lock = kube, namespace, threading.Lock()
        self._asked, self._due, self._runs = 0, 0.0, dict[str, Object]()

    def get(self, name: str) -> Object | None:
        with self._lock:
            self._asked += 1
            if self._asked > _ASKED_SINGLY and time.monotonic() > self._due:
                self._runs = {run["metadata"]["name"]: run for run in self._kube.find(RUN, self._namespace)}
                self._due = time.monotonic() + _FRESH_SECONDS
        return self._runs.get(name) or self._kube.get(RUN, name, self._namespace)


_listing = functools.cache(_Listing)


def recent(kube: Kube, name: str, namespace: str) -> Object | None:
    """It may be some seconds old, so nothing is submitted on its word."""
    return _listing(kube, namespace).get(name)
