"""One team of a stack file."""

from typing import Literal

from pydantic import Field

from trainyard.spec.values import Count, Flag, HostPath, Name, Section

Priority = Literal["low", "normal", "high"]


class Team(Section):
    gpus: Count = 0
    """Its quota. Others borrow what it leaves idle. All quotas together may not pass what the workers have."""
    npus: Count = 0
    """The same for Ascend NPUs."""
    borrow: Count | None = None
    """The most devices that it may use beyond its quota. Default: all that are idle."""
    priorities: list[Priority] = Field(default=["low", "normal", "high"], min_length=1)
    """Those that its runs may have."""
    volumes: list[Name] = Field(default_factory=list)
    """Those of the stack that it may use, of any kind but `claim`."""
    host_network: Flag = False
    """Whether its pods may use their host's network, and so the RDMA fabric."""
    host_paths: list[HostPath] = Field(default_factory=list)
    """Folders of the hosts that its pods may mount."""
    privileged: Flag = False
    """Whether its pods may do anything, which makes its members root on the hosts."""
