"""Puts a run into the work queue whenever one of its objects changes."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus

from trainyard.common.api.run import RUN_LABEL
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import RUN, Kind
from trainyard.controller.work_queue import Lane, WorkQueue

_RETRY_SECONDS = 1
_ABSENT_SECONDS = 10
"""The extra pause before another watch of a kind that the cluster does not have, such as Kueue's Workload."""
_log = logging.getLogger("trainyard")


def keep_watching(watch: Callable[[], None], subject: str) -> None:
    """Calls `watch` again whenever it ends or fails, at most once a second."""
    while True:
        began = time.monotonic()
        try:
            watch()
        except Exception as error:  # a watcher that died would go unnoticed
            if isinstance(error, KubeError) and error.code == HTTPStatus.NOT_FOUND:
                time.sleep(_ABSENT_SECONDS)
            else:
                _log.warning("watching %s: %s", subject, error)
        time.sleep(max(0, began + _RETRY_SECONDS - time.monotonic()))


class Watcher:
    def __init__(self, kube: Kube, kind: Kind, queue: WorkQueue) -> None:
        self._kube, self._kind, self._queue = kube, kind, queue
        self._versions: dict[str, str] = {}

    def watch_forever(self) -> None:
        """Starts one watch after another."""
        keep_watching(self.watch, self._kind.name)

    def watch(self) -> None:
        """Follows one watch. It begins with every object, and those that have not changed must delay no news."""
        earlier, self._versions = self._versions, {}
        for value in self._kube.watch(self._kind, "" if self._kind == RUN else RUN_LABEL):
            metadata = value["metadata"]
            name = metadata["name"] if self._kind == RUN else metadata["labels"][RUN_LABEL]
            before = self._versions.get(metadata["uid"]) or earlier.pop(metadata["uid"], None)
            version = self._versions[metadata["uid"]] = metadata["resourceVersion"]
            has_ended = before and value.get("status", {}).get("phase") in ("Succeeded", "Failed")
            lane = Lane.RELISTED if before == version else Lane.URGENT if has_ended else Lane.PROMPT
            self._queue.add((metadata["namespace"], name), lane)
