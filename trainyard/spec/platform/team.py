"""One team of a stack file."""

from typing import Literal

from pydantic import Field, field_validator

from trainyard.pod.api import IDLE_SECONDS
from trainyard.spec.values import Count, Duration, Flag, HostPath, Name, Section, seconds_of

Priority = Literal["low", "normal", "high"]


class Team(Section):
    gpus: Count = 0
    """The team's quota. Other teams may borrow idle GPUs. All quotas together cannot exceed the workers' GPUs."""
    npus: Count = 0
    """The team's quota of Ascend NPUs."""
    borrow: Count | None = None
    """The most devices that the team may use beyond its quota. Default: all that are idle."""
    priorities: list[Priority] = Field(default=["low", "normal", "high"], min_length=1)
    """The priorities that the team's runs may have."""
    idle_limit: Duration | None = None
    """A run whose GPUs have all done no work for this long, at least 10m, is suspended. Default: never."""
    volumes: list[Name] = Field(default_factory=list)
    """The stack's volumes that the team may use, of any kind but `claim`."""
    host_network: Flag = False
    """Whether its pods may use their host's network, and so the RDMA fabric."""
    host_paths: list[HostPath] = Field(default_factory=list)
    """Folders of the hosts that its pods may mount."""
    privileged: Flag = False
    """Whether its pods may do anything, which makes its members root on the hosts."""

    @field_validator("idle_limit")
    @classmethod
    def _can_be_noticed(cls, limit: str | None) -> str | None:
        if limit and seconds_of(limit) < IDLE_SECONDS:
            raise ValueError(f"GPUs count as idle only after {IDLE_SECONDS // 60}m. Give at least that")
        return limit
