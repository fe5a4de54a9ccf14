"""What all runs share. None of it need outlive the controller but the store."""

from dataclasses import dataclass
from functools import cached_property

from trainyard.common.kube.cache import Surroundings
from trainyard.common.kube.client import Kube
from trainyard.controller.queue.placement import Turnstile
from trainyard.controller.store.folder import Store
from trainyard.controller.store.log_collector import Harvest
from trainyard.controller.store.team_images import TeamImages


@dataclass(frozen=True)
class Means:
    kube: Kube
    surroundings: Surroundings
    store: Store
    harvest: Harvest
    turnstile: Turnstile

    @cached_property
    def team_images(self) -> TeamImages:
        return TeamImages(self.kube)
