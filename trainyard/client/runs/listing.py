"""Caches `Run` objects for a process that reads every run of a stack. With many, one list request is much faster."""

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
        """Returns a run. The first few are read one by one, and later ones come from a list of the namespace."""
        with self._lock:
            self._asked += 1
        if self._asked > _ASKED_SINGLY or self._runs:
            self.renew()
        return self._runs.get(name) or self._kube.get(RUN, name, self._namespace)

    def cached(self, name: str) -> Object | None:
        """Returns a run from the list if that is fresh. It makes no request."""
        return self._runs.get(name) if time.monotonic() <= self._due else None

    def renew(self) -> None:
        """Lists the namespace's runs again, unless the cached list is still fresh."""
        with self._lock:
            if time.monotonic() > self._due:
                self._runs = {run["metadata"]["name"]: run for run in self._kube.find(RUN, self._namespace)}
                self._due = time.monotonic() + _FRESH_SECONDS


_listing = functools.cache(_Listing)


def recent_client(connection: Connection, *place: object) -> Kube | None:
    """Returns a client, or None if no request can be made. It is cached for the current second and the same `place`."""
    return _client(connection, int(time.monotonic()), *place) or _client.__wrapped__(connection)


@functools.lru_cache(4)
def _client(connection: Connection, *_key: object) -> Kube | None:
    return None if connection.not_ready_reason() else connection.kube()


def prefetch(connection: Connection, namespace: str) -> None:
    """Starts to list the namespace's runs in the background, so that they are cached when needed."""

    def read(listing: _Listing) -> None:
        with suppress(TrainyardError):  # a later read raises the error again
            listing.renew()

    with suppress(TrainyardError):
        threading.Thread(target=read, args=[_listing(connection.kube(), namespace)], daemon=True).start()


def recent(kube: Kube, name: str, namespace: str) -> Object | None:
    """Returns a run, possibly from the cache. It may be some seconds old, so never base a submission on it."""
    return _listing(kube, namespace).get(name)


def cached(kube: Kube, name: str, namespace: str) -> Object | None:
    """Returns a run if `recent` has it without a request."""
    return _listing(kube, namespace).cached(name)
