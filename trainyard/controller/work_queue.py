"""Decides which run a worker takes next. No two workers ever have the same run."""

import threading
import time

Key = tuple[str, str]
"""A run's namespace and name."""

_LEAST_SECONDS = 0.5


class WorkQueue:
    def __init__(self) -> None:
        self._due: dict[Key, float] = {}
        self._taken: dict[Key, float] = {}
        self._changed = threading.Condition()

    def add(self, key: Key) -> None:
        """Makes the run due now. If a worker has it, it is taken again afterwards."""
        with self._changed:
            self._due[key] = min(self._due.get(key, float("inf")), time.monotonic())
            self._changed.notify()

    def take(self) -> Key:
        """Waits until a run is due, and returns the one that has waited longest."""
        with self._changed:
            while True:
                free = ((moment, key) for key, moment in self._due.items() if key not in self._taken)
                now, first = time.monotonic(), min(free, default=None)
                if first and first[0] <= now:
                    del self._due[first[1]]
                    self._taken[first[1]] = now
                    self._changed.notify()  # another worker takes over the wait for the next run
                    return first[1]
                self._changed.wait(first[0] - now if first else None)

    def done(self, key: Key, again_in: float | None) -> None:
        """Hands the run back. With `again_in`, it is due after those seconds even if nothing changes."""
        with self._changed:
            del self._taken[key]
            if again_in is not None:
                # Each reconcile costs a few requests, so the more runs there are, the longer each one waits.
                self._due.setdefault(key, time.monotonic() + max(again_in, _LEAST_SECONDS, len(self._due) / 10))
            self._changed.notify()

    def longest_work_seconds(self) -> float:
        """Returns how long the slowest worker has had its run."""
        with self._changed:
            return time.monotonic() - min(self._taken.values(), default=time.monotonic())
