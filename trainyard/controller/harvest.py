"""Brings pods' logs into their journal."""

import itertools
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from trainyard.controller.journal import Journal
from trainyard.diagnose.pods import Pod
from trainyard.kube.client import Kube, KubeError

_BATCH_LINES = 2000
_log = logging.getLogger("trainyard")


class Harvest:
    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        self._threads = ThreadPoolExecutor(8)
        self._due: dict[str, float] = {}
        """By pod: when it may be read again."""

    def now(self, journal: Journal, pods: Sequence[Pod]) -> bool:
        """Returns whether all could be read."""
        with ThreadPoolExecutor(8) as threads:
            read = list(threads.map(lambda pod: self._read(journal, pod), pods))
        return all(read)

    def soon(self, journal: Journal, pods: Sequence[Pod], interval: float) -> None:
        """In the background, so that a host that does not answer holds up no run."""
        now = time.monotonic()
        for uid in [uid for uid, due in list(self._due.items()) if due <= now]:
            del self._due[uid]
        for pod in pods:
            if pod.has_started and pod.uid not in self._due:
                self._due[pod.uid] = float("inf")
                self._threads.submit(self._read_and_rest, journal, pod, interval)

    def until_end(self, journal: Journal, pods: Sequence[Pod]) -> None:
        """For pods that are about to be removed: their last words go with them."""
        for pod in pods:
            if pod.is_running:
                threading.Thread(target=self._read, args=[journal, pod, True], daemon=True).start()

    def _read_and_rest(self, journal: Journal, pod: Pod, interval: float) -> None:
        try:
            self._read(journal, pod)
        finally:
            self._due[pod.uid] = time.monotonic() + interval

    def _read(self, journal: Journal, pod: Pod, follow: bool = False) -> bool:
        is_read = False
        for previous in [True, False] if pod.has_restarted else [False]:
            try:
                with suppress(KubeError):  # it never started, or its host is gone
                    since = journal.read_until(pod)
                    lines = self.kube.log(pod.data, pod.telling_container, None, since, follow, previous)
                    for batch in _batches(lines, 1 if follow else _BATCH_LINES):
                        journal.add(pod, batch)
                    is_read = not previous
            except OSError as error:  # a full disk must not keep a run from ending
                _log.warning("keeping the log of %s: %s", pod.name, error)
        return is_read


def _batches(lines: Iterator[str], size: int) -> Iterator[list[str]]:
    while batch := list(itertools.islice(lines, size)):
        yield batch
