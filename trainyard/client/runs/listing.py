"""For a process that asks about every run of a stack. With many, one request for all is much faster."""

import functools
import threading
import time
from contextlib import suppress

from trainyard.client.connection.cluster import Connection
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import RUN, Object

MANY_RUNS = 50
_ASKED_SINGLY = 8
_FRESH_SECONDS = 10


class _Listing:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace, self._lock = kube, namespace, threading.Lock()
        self._asked, self._due, self._runs = 0, 0.0, dict[str, Object]()

    def get(self, name: str) -> Object | None:
        with self._lock:
            self._asked += 1
        if self._asked > _ASKED_SINGLY or self._runs:
            self.renew()
        return self._runs.get(name) or self._kube.get(RUN, name, self._namespace)

    def renew(self) -> None:
        with self._lock:
            if time.monotonic() > self._due:
                self._runs = {run["metadata"]["name"]: run for run in self._kube.find(RUN, self._namespace)}
                self._due = time.monotonic() + _FRESH_SECONDS


_listing = functools.cache(_Listing)


def prefetch(connection: Connection, namespace: str) -> None:
    """In the background, so that the answer is there when it is wanted."""

    def read(listing: _Listing) -> None:
        with suppress(TrainyardError):  # whoever wants it meets the error again
            listing.renew()

    with suppress(TrainyardError):
        threading.Thread(target=read, args=[_listing(connection.kube(), namespace)], daemon=True).start()


def recent(kube: Kube, name: str, namespace: str) -> Object | None:
    """It may be some seconds old, so nothing is submitted on its word."""
    return _listing(kube, namespace).get(name)
