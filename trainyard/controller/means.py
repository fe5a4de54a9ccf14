"""What all runs share. None of it need outlive the controller but the store."""

from dataclasses import dataclass
from functools import cached_property

from trainyard.controller.harvest import Harvest
from trainyard.controller.store import Store
from trainyard.controller.team_images import TeamImages
from trainyard.controller.turnstile import Turnstile
from trainyard.kube.client import Kube
from trainyard.kube.surroundings import Surroundings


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
