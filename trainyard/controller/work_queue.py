"""Decides which run a worker takes next. No two workers ever have the same run."""

import threading
import time
from collections.abc import Callable
from enum import Enum, auto

Key = tuple[str, str]
"""A run's namespace and name."""

_SECONDS_APART = 0.1


class Lane(Enum):
    """Says why a run is due. Each lane after `PROMPT` hands out ten runs a second, so a full one delays no other."""

    URGENT = auto()
    """A pod has ended, or logs that the run waited for have come. It goes first, since its GPUs may stand idle."""
    PROMPT = auto()
    """The run, its job or a pod has changed, or its deadline has come."""
    ENDING = auto()
    WAITING = auto()
    STEADY = auto()
    RELISTED = auto()
    """A new watch has listed it unchanged. Most such runs have ended long ago."""


class WorkQueue:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._due = {lane: dict[Key, float]() for lane in Lane}
        self._opens = dict.fromkeys(Lane, 0.0)
        self._taken: dict[Key, float] = {}
        self._due_again: dict[Key, dict[Lane, float]] = {}
        """For each run that a worker has: when it is due after that."""
        self._changed = threading.Condition()

    def add(self, key: Key, lane: Lane = Lane.PROMPT, after: float = 0) -> None:
        """Makes the run due after those seconds at the latest. If a worker has it, it is taken again afterwards."""
        with self._changed:
            moment = self._clock() + after
            if (again := self._due_again.get(key)) is not None:
                again[lane] = min(again.get(lane, moment), moment)
            else:
                self._due[lane][key] = min(self._due[lane].get(key, moment), moment)
                self._changed.notify()

    def take(self) -> Key:
        """Waits until a run is due, and returns it. The run then leaves all lanes."""
        with self._changed:
            while (first := self._first()) is None or first[0] > self._clock():
                self._changed.wait(first[0] - self._clock() if first else None)
            _, key, lane = first
            for due in self._due.values():
                due.pop(key, None)
            self._taken[key], self._due_again[key] = self._clock(), {}
            if lane not in (Lane.URGENT, Lane.PROMPT):
                self._opens[lane] = self._clock() + _SECONDS_APART
            self._changed.notify()  # another worker takes over the wait for the next run
            return key

    def done(self, key: Key) -> None:
        """Hands the run back."""
        with self._changed:
            del self._taken[key]
            for lane, moment in self._due_again.pop(key).items():
                self._due[lane][key] = moment
            self._changed.notify()

    def longest_work_seconds(self) -> float:
        """Returns how long the slowest worker has had its run."""
        with self._changed:
            return self._clock() - min(self._taken.values(), default=self._clock())

    def _first(self) -> tuple[float, Key, Lane] | None:
        """Returns the run that may be taken first, with that moment and its lane."""
        heads = []
        for lane, due in self._due.items():
            if due:
                key = min(due, key=due.__getitem__)
                if lane is Lane.URGENT:
                    return due[key], key, lane
                heads.append((max(due[key], self._opens[lane]), key, lane))
        return min(heads, key=lambda head: head[0], default=None)
