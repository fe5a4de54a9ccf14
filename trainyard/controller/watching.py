"""Puts a run into the work queue whenever one of its objects changes."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

from trainyard.common.api.run import RUN_LABEL, State
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import JOBS, RUN, Kind, Object, condition
from trainyard.controller.work_queue import Lane, WorkQueue

_RETRY_SECONDS = 1
_ABSENT_SECONDS = 10
"""The extra pause before another watch of a kind that the cluster does not have, such as Kueue's Workload."""
_ENDINGS = ("Succeeded", "Complete", "Failed")
_log = logging.getLogger("trainyard")


class _Version(NamedTuple):
    resource_version: str
    generation: int | None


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
        self._versions: dict[str, _Version] = {}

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
            now = self._versions[metadata["uid"]] = _Version(metadata["resourceVersion"], metadata.get("generation"))
            self._queue.add((metadata["namespace"], name), self._lane(value, before, now))

    def _lane(self, value: Object, before: _Version | None, now: _Version) -> Lane:
        status = value.get("status", {})
        if before is None:
            return Lane.PROMPT
        if before == now:
            return Lane.RELISTED
        if status.get("phase") in ("Succeeded", "Failed"):
            return Lane.URGENT
        # The status that the controller has given a training run, and a job's count of its pods, tell it nothing new.
        if self._kind == RUN:
            is_routine = status.get("state") == State.RUNNING
        else:
            is_routine = self._kind in JOBS and not any(condition(value, each) for each in _ENDINGS)
        has_same_spec = before.generation == now.generation and "deletionTimestamp" not in value["metadata"]
        return Lane.STEADY if is_routine and has_same_spec else Lane.PROMPT
