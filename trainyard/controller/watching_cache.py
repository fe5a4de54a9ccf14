"""The controller's cache. A watch keeps its nodes current, so that no worker waits for a list of them."""

import time

from trainyard.common.kube.cache import ClusterCache
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import NODE, Object
from trainyard.controller.watching import keep_watching

# A watch goes silent when its control host dies. Trust in it must end before Kubernetes calls that host lost.
_WATCH_SECONDS = 30


class WatchingCache(ClusterCache):
    def __init__(self, kube: Kube) -> None:
        super().__init__(kube)
        self._watched: tuple[float, dict[str, Object]] = 0, {}

    def nodes(self) -> dict[str, Object]:
        """Returns all nodes, by name. It lists them only while no watch can be trusted."""
        trusted_until, nodes = self._watched
        return nodes if time.monotonic() < trusted_until else super().nodes()

    def watch_forever(self) -> None:
        """Starts one watch after another."""
        keep_watching(self.watch, "the nodes")

    def watch(self) -> None:
        """Follows one watch."""
        trusted_until = time.monotonic() + _WATCH_SECONDS
        try:
            for nodes in self._kube.states(NODE, seconds=_WATCH_SECONDS):
                self._watched = trusted_until, {node["metadata"]["name"]: node for node in nodes.values()}
        finally:
            self._watched = 0, {}
