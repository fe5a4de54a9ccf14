"""One host of a stack file."""

import re
from typing import Annotated, Literal

from pydantic import Field

from trainyard.spec.platform.ssh import HostSsh
from trainyard.spec.run_options import Nccl
from trainyard.spec.values import (
    SWITCH,
    Count,
    DriverVersion,
    Flag,
    HostAddress,
    HostPath,
    Interface,
    InterfaceAddress,
    LabelKey,
    LabelValue,
    MigProfile,
    PositiveCount,
    Section,
    Size,
    Taint,
)


class Nvidia(Section):
    driver: DriverVersion | None = None
    """The distribution's driver to install and hold, as `535` or `535.247.01`. Default: the one that the host has."""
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
        """Returns whether the MIG instances have different profiles."""
        return len(set(self.mig)) > 1


class Fabric(Section):
    addresses: dict[Interface, InterfaceAddress] = Field(default_factory=dict)
    """`INTERFACE: ADDRESS/LENGTH`, for IPoIB or RoCE that nothing else sets up. In a range: the first host's."""
    nccl: Nccl = Field(default_factory=Nccl)
    """For the pods on this host, with the keys of a run's `nccl`. A run's own come first."""


class YarnShare(Section):
    """What YARN may give out on a host. Kubernetes then has that much less."""

    memory: Size | None = None
    """The memory that YARN gets of the host. Default: half of a worker's or a control host's, and else four fifths."""
    cpu: PositiveCount | None = None
    """The cores that YARN gets of the host. Default: the same share."""


class Host(Section):
    address: HostAddress | None = None
    """The IPv4 address at which the other hosts reach it. Required, except in a lab. In a range: the first host's."""
    roles: list[Literal["control", "worker", "yarn"]] = Field(default=["worker"], min_length=1)
    """One host or three have `control`. Pods go to hosts with `worker`, and Spark and Angel to those with `yarn`."""
    gpus: Count = 0
    """NVIDIA GPUs in the host."""
    nvidia: Nvidia = Field(default_factory=Nvidia)
    npus: Count = 0
    """Ascend 910 NPUs in the host."""
    rdma: Annotated[Fabric | None, SWITCH] = None
    """`true`, or its settings: the host has InfiniBand or RoCE, which GPU runs of several pods then use."""
    yarn: YarnShare = Field(default_factory=YarnShare)
    labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    """The node's Kubernetes labels."""
    taints: list[Taint] = Field(default_factory=list)
    """Each as `KEY=VALUE:NoSchedule`, or with `PreferNoSchedule`."""
    maintenance: Flag = False
    """No new pod goes to the host, and nothing logs in to it. What trains there goes on."""
    data_root: HostPath | None = None
    """A folder on a large disk for images, pods' files, the registry, the store and volumes with no `path`.

    Fixed once the host has joined. Default: `/var/lib`.
    """
    ssh: HostSsh = Field(default_factory=HostSsh)
    """What differs from the cluster's `ssh`."""
    system: Literal["debian-12", "debian-13"] | None = None
    """In a lab only: what the host is installed with. Default: `debian-12`."""

    @property
    def parsed_taints(self) -> list[dict[str, str]]:
        """Returns the taints as Kubernetes writes them, with `key`, `effect` and any `value`."""
        parts = (re.split("[=:]", text) for text in self.taints)
        return [
            {"key": key, "effect": effect} | ({"value": value[0]} if value else {}) for key, *value, effect in parts
        ]

    @property
    def offered_gpus(self) -> int:
        """Returns how many `nvidia.com/gpu` the host offers. Mixed MIG instances have resources of their own."""
        parts = 0 if self.nvidia.has_mixed_mig else len(self.nvidia.mig) or 1
        return self.gpus * parts * self.nvidia.time_slices
