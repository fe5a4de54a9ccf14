"""The clients and caches that all runs share. Only the store's contents must survive a restart."""

from dataclasses import dataclass
from functools import cached_property

from trainyard.common.kube.cache import ClusterCache
from trainyard.common.kube.client import Kube
from trainyard.controller.queue.placement import PlacementGate
from trainyard.controller.store.folder import Store
from trainyard.controller.store.log_collector import LogCollector
from trainyard.controller.store.team_images import TeamImages


@dataclass(frozen=True)
class ControllerContext:
    kube: Kube
    cache: ClusterCache
    store: Store
    log_collector: LogCollector
    placement: PlacementGate

    @cached_property
    def team_images(self) -> TeamImages:
        return TeamImages(self.kube)
