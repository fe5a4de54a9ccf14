"""A run's part in a federation: it coordinates one, or joins one."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, PositiveInt, Tag

from trainyard.spec.secret import Secret
from trainyard.spec.values import Count, Duration, HostAndPort, Line, Name, NodePort, PositiveCount, Section

COORDINATOR = ["python", "-m", "trainyard.coordinator"]
"""The coordinator's command. It is part of every coordinator's declaration, so it must never change."""
KEY, SITES, INVITATION = "federation.key", "federation.sites", "federation.invitation"
"""The keys in the run's Kubernetes Secret."""


class Coordinate(Section):
    address: HostAndPort
    """HOST:PORT as the sites reach it. HOST may be a declared host."""
    node_port: NodePort | None = None
    """From 30000 to 32767, if a router forwards another port to it. Default: that of `address`."""
    key: Secret | None = None
    """The secret that invitations are made from. `trainyard invite` sets it."""
    sites: list[Name] = Field(default_factory=list, max_length=64)
    """Up to 64 names. Taking one out revokes its invitation. A change starts no new attempt."""
    rounds: PositiveCount = 10
    """The number of rounds."""
    local_steps: PositiveInt = 100
    """The steps that each site takes in a round."""
    least_sites: PositiveCount = 2
    """A round needs the weights of this many."""
    strategy: Literal["fedavg", "fedmedian", "fedadam"] = "fedavg"
    """How Flower combines the weights. `fedavg` is the mean, weighted by each site's examples."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.01
    """The learning rate of `fedadam`."""
    patience: Duration = "10m"
    """How long a round that has enough sites waits for the others."""

    @property
    def port(self) -> int:
        """Returns the NodePort of the coordinator's Service."""
        return self.node_port or int(self.address.rpartition(":")[2])


class Rearranged(Section):
    name: Line | None = None
    """The shared name."""
    axes: list[Count] | None = None
    """The site's axes, in the federation's order. `[1, 0]` transposes."""
    shape: list[Annotated[int, Field(ge=-1)]] | None = None
    """The shape that the parameter gets after its axes are ordered."""


Rule = Annotated[
    Annotated[Rearranged, Tag("<rule>")] | Annotated[Line, Tag("<text>")],
    Discriminator(lambda value: "<rule>" if isinstance(value, dict | Rearranged) else "<text>"),
]


class Join(Section):
    invitation: Secret | None = None
    """A secret, which `trainyard accept` sets."""
    address: HostAndPort | None = None
    """HOST:PORT of the coordinator. Default: the one in the invitation."""
    metrics: list[Line] | None = None
    """The only metrics that may leave the site. A report holds at most 16. Default: all that are reported."""
    mapping: dict[Line, Rule | None] = Field(default_factory=dict)
    """Maps a parameter's name here to its shared name. `*` stands for any text, and `null` keeps it at the site."""
    patience: Duration = "1h"
    """How long to wait for a coordinator that does not answer."""


class Federation(Section):
    coordinate: Coordinate | None = None
    join: Join | None = None

    def secrets(self) -> dict[str, Secret]:
        """Returns the federation's key or invitation, by its key in the run's Kubernetes Secret."""
        found = {KEY: self.coordinate and self.coordinate.key, INVITATION: self.join and self.join.invitation}
        return {key: secret for key, secret in found.items() if secret}
