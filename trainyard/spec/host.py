"""One host of a stack file."""

from typing import Literal

from pydantic import Field

from trainyard.spec.ssh import HostSsh
from trainyard.spec.values import (
    Address,
    Count,
    DriverVersion,
    Flag,
    HostPath,
    LabelKey,
    LabelValue,
    MigProfile,
    PositiveCount,
    Section,
    Taint,
)


class Nvidia(Section):
    driver: DriverVersion | None = None
    """The distribution's driver to install and hold, such as `535`. Default: the one that the host has."""
    open_modules: Flag = False
    """With `driver`: the open kernel modules."""
    fabric_manager: Flag = False
    """For hosts with NVSwitch. With `driver`, it is installed at the driver's version."""
    time_slices: PositiveCount = Field(default=1, le=64)
    """Offers each GPU this many times. Pods that share one also share its memory."""
    mig: list[MigProfile] = Field(default_factory=list, max_length=7)
    """The instances to cut every GPU into, such as `[3g.40gb, 3g.40gb]`."""

    @property
    def has_mixed_mig(self) -> bool:
        return len(set(self.mig)) > 1


class Host(Section):
    address: Address | None = None
    """Where SSH and the other hosts reach it. Left out in a lab. In a range: the first host's."""
    roles: list[Literal["control", "worker"]] = Field(default=["worker"], min_length=1)
    """Hosts with `control` run Kubernetes itself. Runs go to hosts with `worker`."""
    gpus: Count = 0
    """NVIDIA GPUs in the host."""
    nvidia: Nvidia = Field(default_factory=Nvidia)
    labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    taints: list[Taint] = Field(default_factory=list)
    """Each as `KEY=VALUE:EFFECT`."""
    maintenance: Flag = False
    """No new pod goes to the host, and nothing logs in to it. What trains there goes on."""
    data_root: HostPath | None = None
    """A folder on a large disk, for images, pods' files and the registry. Fixed once the host has joined."""
    ssh: HostSsh = Field(default_factory=HostSsh)
    """What differs from the cluster's `ssh`."""
    system: Literal["debian-12", "debian-13"] | None = None
    """In a lab only: what the host is installed with. Default: `debian-12`."""

    @property
    def offered_gpus(self) -> int:
        """How much of the resource that a run's `gpus` asks for. Mixed MIG instances have resources of their own."""
        parts = 0 if self.nvidia.has_mixed_mig else len(self.nvidia.mig) or 1
        return self.gpus * parts * self.nvidia.time_slices
