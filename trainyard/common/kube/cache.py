"""What explains a run but is not its own: nodes, its queue, and warnings."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from trainyard.common.api.team import QUEUE
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import EVENT, LOCAL_QUEUE, NODE, Object

_Found = TypeVar("_Found")


class ClusterCache:
    """Many runs may ask at once, so an answer serves for a moment."""

    def __init__(self, kube: Kube, fresh_seconds: float = 2) -> None:
        self._kube, self._fresh_seconds = kube, fresh_seconds
        self._answers: dict[str, tuple[float, Any]] = {}

    def nodes(self) -> dict[str, Object]:
        return self._recent("/", lambda: {node["metadata"]["name"]: node for node in self._kube.find(NODE)})

    def queue(self, namespace: str) -> Object | None:
        return self._recent(f"{namespace}/", lambda: self._kube.get(LOCAL_QUEUE, QUEUE, namespace))

    def warnings(self, namespace: str) -> list[Object]:
        return self._recent(namespace, lambda: self._kube.find(EVENT, namespace, fields="type=Warning"))

    def _recent(self, key: str, ask: Callable[[], _Found]) -> _Found:
        if key not in self._answers or time.monotonic() - self._answers[key][0] >= self._fresh_seconds:
            self._answers[key] = time.monotonic(), ask()
        found: _Found = self._answers[key][1]
        return found
