"""The platform half of a stack file: cluster settings, hosts and volumes."""

from typing import Literal, TypeVar

from pydantic import Field

from trainyard.spec.values import (
    Address,
    Count,
    Flag,
    HostName,
    KernelSetting,
    Line,
    Name,
    Port,
    Section,
    Subnet,
    Url,
    UserName,
)
from trainyard.spec.volumes import Volume

_Kind = TypeVar("_Kind")


class Ssh(Section):
    user: UserName | None = None
    """Root, or a user with sudo that asks for no password. Default: what ssh would use."""
    key: Line | None = None
    """The private key's file. Default: the agent and ssh's own settings."""
    port: Port | None = None
    """Default: what ssh would use."""
    host_keys: Literal["accept-new", "strict"] = "accept-new"
    """`accept-new` records a host's key at first contact, `strict` wants it known. Both refuse a change."""
    known_hosts: Line | None = None
    """Where host keys are kept. Default: `.trainyard/known_hosts`, and `~/.ssh/known_hosts` for reading."""


class Mirrors(Section):
    apt: Url | None = None
    """The Debian archive, for hosts and builds. It replaces the hosts' stock sources."""
    apt_security: Url | None = None
    """The Debian security archive. Read only together with `apt`."""
    pip: Url | None = None
    """A Python package index, for builds."""
    conda: Url | None = None
    """The conda-forge channel, for builds."""
    go: Url | None = None
    """A Go module proxy, for builds."""
    registry: Url | None = None
    """A registry that nodes try first for every image that is not the cluster's own."""


class User(Section):
    keys: list[Line] = Field(default_factory=list)
    """Public SSH keys, added to those the user has."""
    sudo: Flag = False
    """Whether the user may use sudo without a password."""


class Kubelet(Section):
    disk_eviction: Flag = True
    """Whether a filling disk evicts pods and removes unused images."""


class Containerd(Section):
    restrict_oom_score_adj: Flag = False
    """For hosts that are themselves containers without CAP_SYS_RESOURCE."""


class KubeProxy(Section):
    size_conntrack: Flag = True
    """Whether kube-proxy sets the size of the kernel's connection table."""


class Cluster(Section):
    lab: Flag = False
    """Make the hosts on this machine. They then need no address, and their GPUs are simulated."""
    kubeconfig: Line | None = None
    """For a stack of runs only: the cluster that another stack built. Default: the current kubeconfig."""
    namespace: Name = "trainyard"
    """Where runs and volumes live."""
    ssh: Ssh = Field(default_factory=Ssh)
    mirrors: Mirrors = Field(default_factory=Mirrors)
    users: dict[UserName, User] = Field(default_factory=dict)
    """Logins to make on every host."""
    ntp: list[HostName] = Field(default_factory=list)
    """Time servers. Default: a host keeps its time service, or follows the control host if it has none."""
    sysctl: dict[KernelSetting, Line | None] = Field(default_factory=dict)
    """Kernel settings on top of the defaults. `null` leaves one alone."""
    pod_subnet: Subnet = "10.244.0.0/16"
    """Each host takes a /24 of it. Fixed once the cluster is built."""
    service_subnet: Subnet = "10.96.0.0/16"
    """Fixed once the cluster is built."""
    kubelet: Kubelet = Field(default_factory=Kubelet)
    containerd: Containerd = Field(default_factory=Containerd)
    kube_proxy: KubeProxy = Field(default_factory=KubeProxy)


class Host(Section):
    address: Address | None = None
    """Where SSH and the other hosts reach it. Left out in a lab."""
    roles: list[Literal["control", "worker"]] = Field(default=["worker"], min_length=1)
    """Exactly one host has `control`. Runs go to hosts with `worker`."""
    gpus: Count = 0
    """NVIDIA GPUs in the host."""


class Site(Section):
    """All that the hosts are prepared from."""

    cluster: Cluster = Field(default_factory=Cluster)
    hosts: dict[Name, Host] = Field(default_factory=dict)
    volumes: dict[Name, Volume] = Field(default_factory=dict)

    def volumes_of(self, kind: type[_Kind]) -> dict[str, _Kind]:
        return {name: volume for name, volume in sorted(self.volumes.items()) if isinstance(volume, kind)}

    def hosts_with(self, role: str) -> list[str]:
        return sorted(name for name, host in self.hosts.items() if role in host.roles)

    @property
    def control_host(self) -> str:
        return self.hosts_with("control")[0]
