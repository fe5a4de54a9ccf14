"""Estimates how long builds will take. The figures serve only the progress display."""

import os
import time
from collections.abc import Callable, Collection, Iterable

# Seconds for which each artifact keeps two cores busy. Those that are not listed take a few.
_SECONDS = {
    "containerd": 55,
    "controller-image": 6,
    "coredns": 10,
    "debian-root": 15,
    "device-plugin": 15,
    "etcd": 20,
    "flannel": 15,
    "lab-root": 20,
    "nvidia-toolkit": 20,
    "pulumi": 165,
    "pulumi-kubernetes": 160,
    "pytorch-image": 40,
    "training-operator": 70,
    "training-operator-manifests": 35,
}
_OTHER_SECONDS = 4
_TRUSTED_SECONDS = 120  # the first guess of this machine's speed weighs as much as so many seconds of watching it
_MOST_CORES = 8  # linking and images gain nothing from more


class BuildEstimate:
    """Follows the builds, and corrects its guess of this machine's speed whenever it is asked for the time left."""

    def __init__(
        self, names: Iterable[str], downloaded: Collection[str], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._work = {
            name: _OTHER_SECONDS if name in downloaded else _SECONDS.get(name, _OTHER_SECONDS) for name in names
        }
        self._done = dict.fromkeys(self._work, 0.0)
        self._clock, self._started, self._looked = clock, clock(), clock()
        self._first_speed = min(os.cpu_count() or 2, _MOST_CORES) / 2

    def seconds_left(self, running: Collection[str], finished: Collection[str]) -> float:
        """Returns the time left. The builds that run share the cores, and none counts as done before it is."""
        now = self._clock()
        share = (now - self._looked) * self._speed(self._looked) / max(1, len(running))
        self._looked = now
        self._done |= {name: min(self._done[name] + share, 0.95 * self._work[name]) for name in running}
        self._done |= {name: self._work[name] for name in finished}
        return (sum(self._work.values()) - sum(self._done.values())) / self._speed(now)

    def _speed(self, now: float) -> float:
        done = sum(self._done.values()) + _TRUSTED_SECONDS * self._first_speed
        return done / (now - self._started + _TRUSTED_SECONDS)
