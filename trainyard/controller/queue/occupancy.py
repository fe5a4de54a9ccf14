"""The pods that take room on the hosts, without a list of them all for each run that starts."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Self

from trainyard.common.api.run import RUN_LABEL
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import POD, UNFINISHED, Object
from trainyard.controller.work_queue import Key

_FEW_PODS = 100
_LONGEST_SECONDS = 10
_WHOLE_LIST_SECONDS = 300


class Occupancy:
    """Lists the pods anew each time while they are few, and else after a second for each hundred.

    Each reconcile hands in its run's pods. So among many pods, a list usually asks only for those of no run.
    """

    def __init__(self, kube: Kube, clock: Callable[[], float] = time.monotonic) -> None:
        self._kube, self._clock, self._expires = kube, clock, 0.0
        self.is_large = False
        self._listing, self._lock = threading.Lock(), threading.Lock()
        self._listed: dict[Key, list[Object]] = {}
        self._handed_in: dict[Key, list[Object]] = {}
        self._untracked, self._whole_list_expires = set[Key](), 0.0

    def refresh(self) -> Self:
        """Lists the pods if that is due. It can take seconds, during which `update` and `pods` do not wait."""
        with self._listing:
            if self._clock() < self._expires:
                return self
            with self._lock:  # what is handed in from now on may be newer than the list
                self._listed, self._handed_in = self._listed | self._handed_in, {}
                self._untracked = {key for key in self._untracked if self._listed.get(key)}
                is_whole = bool(self._untracked) or not self.is_large or self._clock() >= self._whole_list_expires
            found = defaultdict[Key, list[Object]](list)
            if not is_whole:  # the runs' pods stay as they are known
                found.update((key, pods) for key, pods in self._listed.items() if pods and key[1])
            labels = None if is_whole else {RUN_LABEL: None}
            for pod in filter(_takes_room, self._kube.each(POD, labels=labels, fields=UNFINISHED)):
                metadata = pod["metadata"]
                found[metadata["namespace"], metadata.get("labels", {}).get(RUN_LABEL, "")].append(_slim(pod))
            hundreds = sum(map(len, found.values())) // _FEW_PODS
            self._listed, self.is_large = dict(found), hundreds > 0
            self._expires = self._clock() + min(hundreds, _LONGEST_SECONDS)
            if is_whole:
                self._whole_list_expires = self._clock() + _WHOLE_LIST_SECONDS
        return self

    def pods(self) -> dict[Key, list[Object]]:
        """Returns the unfinished pods that have a host, by run. Those of no run have an empty name."""
        with self._lock:
            return {key: pods for key, pods in (self._listed | self._handed_in).items() if pods}

    def update(self, key: Key, pods: Iterable[Object]) -> None:
        """Replaces what is known of a run's pods."""
        placed = [_slim(pod) for pod in pods if _takes_room(pod)]
        with self._lock:
            self._handed_in[key] = placed
            self._untracked.discard(key)

    def untrack(self, key: Key) -> None:
        """Notes that no reconcile hands in this run's pods any more. Lists then look for them until they have gone."""
        with self._lock:
            if self._handed_in.get(key, self._listed.get(key)):
                self._untracked.add(key)


def _takes_room(pod: Object) -> bool:
    return bool(pod["spec"].get("nodeName")) and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")


def _slim(pod: Object) -> Object:
    containers = [{"resources": each.get("resources", {})} for each in pod["spec"]["containers"]]
    return {"spec": {"nodeName": pod["spec"]["nodeName"], "containers": containers}}
