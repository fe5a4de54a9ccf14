"""Lets a job be created only when all its pods fit on the hosts, and only in its turn.

The scheduler places pods one by one, so two jobs could each get half of what they need. And small runs would take
every GPU that becomes free, while a large one waits for ever. The gate remembers nothing that a restart would miss:
each waiting run asks again within moments.
"""

import heapq
import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from trainyard.common.api.job_kinds import min_pods, pod_sets
from trainyard.common.api.run import GPU
from trainyard.common.diagnose.capacity import Amounts, accepting_hosts, devices_of, free_room, take_room
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.nodes import Nodes
from trainyard.common.diagnose.pods import Pod
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import Object
from trainyard.controller.queue.occupancy import Occupancy
from trainyard.controller.queue.packing import best_hosts
from trainyard.controller.work_queue import Key

PLACING_SECONDS = 30
_HOLDING_SECONDS = 120
_WOKEN_RUNS = 4

Turn = tuple[int, str, Key]
"""Orders runs: by priority, then by the time at which their attempt was submitted, then by name."""


@dataclass
class _Waiter:
    turn: Turn
    hosts: frozenset[str]
    devices: frozenset[str]
    lacks_devices: bool
    """Whether it waits for devices, so that runs with none of those take nothing from it."""
    is_queued: bool = False
    """Whether it waits for other runs to end, and not only for a moment."""
    expires: float = math.inf
    selector: Mapping[str, str] = field(default_factory=dict)
    is_growing: bool = False
    """Whether its pods exist, and wait for an autoscaler's new hosts."""

    def holds_up(self, other: "_Waiter") -> bool:
        if self.is_growing:  # whatever the other's turn, since both could end up with half of the new hosts
            is_same_pool = all(other.selector.get(key, value) == value for key, value in self.selector.items())
            return is_same_pool and (bool(self.devices & other.devices) or self.devices == other.devices)
        competes = not self.lacks_devices or bool(self.devices & other.devices)
        is_ahead = self.turn < other.turn and time.monotonic() < self.expires
        return is_ahead and competes and not self.hosts.isdisjoint(other.hosts)


@dataclass(frozen=True)
class _Placing:
    """Describes a job that was let through, and whose pods have no hosts yet."""

    job: Object
    nodes: Nodes
    hosts: list[str]
    deadline: float


class PlacementGate:
    def __init__(self, kube: Kube) -> None:
        self._occupancy, self._lock = Occupancy(kube), threading.Lock()
        self._waiting: dict[Key, _Waiter] = {}
        self._placing: dict[Key, _Placing] = {}
        self._next_wake = 0.0

    def wait_reason(self, turn: Turn, job: Object, nodes: Nodes, may_grow: bool) -> Diagnosis | None:
        """Returns why the job must wait. If it need not, its room is kept until `leave`, or for `PLACING_SECONDS`.

        With `may_grow`, the job needs no room: a cloud adds hosts only for pods that exist.
        """
        key, own = turn[2], _waiter(turn, job, nodes)
        if self._occupancy.is_large:  # its list then takes long, and every reconcile needs the lock
            self._occupancy.refresh()
        with self._lock:
            now = time.monotonic()
            self._placing = {k: each for k, each in self._placing.items() if k != key and now < each.deadline}
            self._waiting[key] = own
            if ahead := [each for each in self._waiting.values() if each.holds_up(own)]:
                own.is_queued = any(each.is_queued for each in ahead)
                queued = "queued: an earlier run waits for room on the same hosts, and goes first."
                return (
                    Diagnosis(Cause.GPUS if GPU in own.devices else Cause.ROOM, queued) if own.is_queued else _PLACING
                )
            # The scheduler may use the room differently than is counted here, so a job of several pods goes alone.
            if self._placing and any(
                min_pods(each) > 1 for each in (job, *(each.job for each in self._placing.values()))
            ):
                own.lacks_devices = False
                return _PLACING
            pods = self._occupancy.refresh().pods()
            free = self._free_room(nodes, pods)
            found = None if may_grow else _shortage(own, job, nodes, pods, free)
            if not own.is_queued:
                del self._waiting[key]
            if found is None:
                hosts = best_hosts(job, nodes, free) if own.devices else []
                self._placing[key], self._next_wake = _Placing(job, nodes, hosts, time.monotonic() + PLACING_SECONDS), 0
            return found

    def note_pods(self, key: Key, pods: list[Pod]) -> None:
        """Takes note of the pods that a run has now. That must precede `leave`, or their room would count as free."""
        self._occupancy.update(key, (pod.data for pod in pods if not pod.has_ended))

    def untrack_pods(self, key: Key) -> None:
        """Takes note that a run has been deleted or released, so that `note_pods` is no longer called for it."""
        self._occupancy.untrack(key)

    def chosen_hosts(self, key: Key) -> list[str]:
        """Returns the hosts on which room is kept for the devices of a job that was let through."""
        with self._lock:
            return self._placing[key].hosts if key in self._placing else []

    def await_hosts(self, turn: Turn, job: Object) -> None:
        """Keeps runs that could use the same new hosts waiting, until `leave`."""
        waiter = _waiter(turn, job, {})
        waiter.is_growing = waiter.is_queued = True
        with self._lock:
            self._waiting[turn[2]] = waiter
            self._placing.pop(turn[2], None)

    def hold_place(self, turn: Turn, job: Object, nodes: Nodes) -> None:
        """Keeps later runs off the room that a run frees between two of its tries."""
        waiter = _waiter(turn, job, nodes)
        waiter.expires = time.monotonic() + _HOLDING_SECONDS
        with self._lock:
            if waiter.devices:
                self._waiting[turn[2]] = waiter

    def leave(self, key: Key) -> None:
        """Forgets a run that no longer waits here, or whose pods have their hosts."""
        with self._lock:
            if any([self._waiting.pop(key, None), self._placing.pop(key, None)]):
                self._next_wake = 0

    def runs_to_wake(self) -> list[Key]:
        """Returns the first runs in the line, after each change and once a second. Others may not be asked for long."""
        with self._lock:
            if time.monotonic() < self._next_wake:
                return []
            self._next_wake = time.monotonic() + 1
            return [turn[2] for turn in heapq.nsmallest(_WOKEN_RUNS, (each.turn for each in self._waiting.values()))]

    def _free_room(self, nodes: Nodes, pods: dict[Key, list[Object]]) -> dict[str, Amounts]:
        every_node = dict(nodes)
        for other in self._placing.values():
            every_node |= other.nodes
        free = free_room(every_node, (pod for each in pods.values() for pod in each))
        for other in (each for key, each in self._placing.items() if key not in pods):
            take_room(other.job, {name: other.nodes[name] for name in other.hosts} or other.nodes, free)
        return free


def _shortage(
    own: _Waiter, job: Object, nodes: Nodes, pods: dict[Key, list[Object]], free: dict[str, Amounts]
) -> Diagnosis | None:
    if found := take_room(job, nodes, {name: dict(room) for name, room in free.items()}):
        # A run that waits for a host to return, or for pods that are no run's, must not hold up the cluster.
        of_no_run = (pod for (_, run), each in pods.items() if not run for pod in each)
        own.is_queued = not take_room(job, nodes, free_room(nodes, of_no_run))
        own.lacks_devices = bool(take_room(job, nodes, {name: room | _PLENTY for name, room in free.items()}))
    return found


_PLACING = Diagnosis(Cause.STARTING, "another run's pods are being placed")
_PLENTY = dict.fromkeys(("cpu", "memory", "ephemeral-storage", "pods"), Decimal("Infinity"))


def _waiter(turn: Turn, job: Object, nodes: Nodes) -> _Waiter:
    specs = [each.template["spec"] for each in pod_sets(job)]
    devices = frozenset(name for spec in specs for name in devices_of(spec))
    hosts = frozenset(
        name for spec in specs if devices_of(spec) or not devices for name in accepting_hosts(spec, nodes)
    )
    selector = max(specs, key=lambda spec: bool(devices_of(spec))).get("nodeSelector", {})
    return _Waiter(turn, hosts, devices, lacks_devices=bool(devices), selector=selector)
