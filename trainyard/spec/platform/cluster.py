"""The platform half of a stack file: cluster settings, hosts and volumes."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field

from trainyard.spec.platform.host import Host
from trainyard.spec.platform.notify import Notify
from trainyard.spec.platform.proxy import Proxy
from trainyard.spec.platform.ssh import Ssh
from trainyard.spec.platform.team import Team
from trainyard.spec.platform.versions import KubernetesMinor
from trainyard.spec.platform.volumes import Replicated, Served, Volume
from trainyard.spec.values import (
    SWITCH,
    Address,
    AnyPort,
    Count,
    Duration,
    Flag,
    FolderName,
    HostName,
    HostPath,
    KernelSetting,
    Line,
    Name,
    PositiveCount,
    Repository,
    Section,
    Size,
    SshDestination,
    Subnet,
    Url,
    UserName,
)

_Kind = TypeVar("_Kind")

API_PORT = 6443
BALANCER_PORT = 8443


class Mirrors(Section):
    apt: Url | None = None
    """The Debian archive, for hosts and builds. It replaces the hosts' stock sources."""
    apt_security: Url | None = None
    """The Debian security archive. Read only together with `apt`."""
    ubuntu: Url | None = None
    """The Ubuntu archive, for hosts that run Ubuntu. It replaces their stock sources."""
    pip: Url | None = None
    """A Python package index, for builds."""
    conda: Url | None = None
    """The conda-forge channel's URL, for builds."""
    go: Url | None = None
    """A Go module proxy, for builds."""
    maven: Url | None = None
    """A Maven repository, for builds."""
    releases: Url | None = None
    """A mirror of GitHub, with its paths, for official releases. Default: GitHub, if no mirror is set."""
    images: Url | None = None
    """A registry, with or without a path, that mirrors official images. Their programs are not compiled."""
    registry: Url | None = None
    """A registry that nodes try first for every image that is not the cluster's own."""

    def are_named(self) -> bool:
        """Returns whether any mirror is set."""
        return any(getattr(self, key) for key in Mirrors.model_fields)


class Sources(Mirrors):
    """The ways from this machine to packages."""

    proxy: Proxy | None = None
    builder: SshDestination | None = None


class Ascend(Section):
    """The vendor's files, as they were downloaded."""

    device_plugin: Line
    """The zip file of Ascend Device Plugin."""
    runtime: Line | None = None
    """The .run file of Ascend Docker Runtime. Default: the one that the hosts have."""
    driver: Line | None = None
    """The driver's .run file. Default: the one that the hosts have."""
    accept_licence: Flag = False
    """Whether trainyard may accept the installers' licence for you."""

    def files(self) -> dict[str, str]:
        """Returns the paths of the files that are given, by their keys."""
        return self.model_dump(exclude={"accept_licence"}, exclude_none=True)


class Firewall(Section):
    admins: list[Subnet] = Field(default_factory=list)
    """Where the API and the registry may be used from. SSH is always open. Default: anywhere."""
    open: list[AnyPort] = Field(default_factory=list)
    """More TCP ports to open to all."""


class Etcd(Section):
    snapshot_every: Duration = "6h"
    """How often each control host saves a snapshot."""
    keep: PositiveCount = 28
    """How many snapshots each control host keeps."""
    folder: HostPath = "/var/lib/trainyard/snapshots"
    """The folder for snapshots."""
    restore: FolderName | None = None
    """A snapshot's file in that folder. The cluster is set back to it, once."""


class Certificates(Section):
    generation: Count = 0
    """Raise it to renew the control hosts' certificates now. They renew themselves 90 days before they end."""


class Monitoring(Section):
    retention: Duration = "15d"
    """How long metrics are kept."""
    alertmanager: Url | None = None
    """Where alerts are sent. `trainyard doctor` lists them in any case."""
    allow: list[Subnet] = Field(default_factory=list)
    """Subnets that may read the metrics with no credentials, such as a Grafana's. Default: only the cluster's hosts."""


class Addons(Section):
    gpus: Flag = True
    """Whether to install NVIDIA's device plugin. It goes to nodes labelled `nvidia.com/gpu.present=true`."""
    storage_class: Line | None = None
    """For the controller's store of code and logs. Default: the cluster's default class."""


class User(Section):
    keys: list[Line] = Field(default_factory=list)
    """Public SSH keys, which are added to those the user has, and never removed."""
    sudo: Flag = False
    """Whether the user may use sudo without a password."""


class Kubelet(Section):
    disk_eviction: Flag = True
    """Whether a part of the disk is kept free, by closing volumes, removing unused images and evicting pods."""
    reserved_memory: Size | None = None
    """The memory of each host that pods cannot take. Default: 1 GiB and 3%, and at most 16 GiB or a quarter."""


class Containerd(Section):
    restrict_oom_score_adj: Flag = False
    """For hosts without CAP_SYS_RESOURCE. A host that systemd knows to be a container needs no setting."""


class KubeProxy(Section):
    size_conntrack: Flag = True
    """Whether kube-proxy sizes the kernel's connection table, unless the control host is a container.
    Fixed once the cluster is built."""


class Cluster(Section):
    lab: Flag = False
    """Make the hosts on this machine. They then need no address, and their GPUs are simulated."""
    kubeconfig: Line | None = None
    """For a stack with no hosts: the existing cluster. Default: the files in `KUBECONFIG`, or `~/.kube/config`."""
    context: Line | None = None
    """The kubeconfig's context. Default: the current one, as long as it leads to the cluster that the stack is on."""
    addons: Annotated[Addons | None, SWITCH] = None
    """Installs the add-ons that an existing cluster lacks. Give `true`, or the keys below."""
    repository: Repository | None = None
    """`HOST/PATH` that an existing cluster pulls from, for the images that trainyard builds."""
    namespace: Name = "trainyard"
    """Where runs and volumes live."""
    member: Name | None = None
    """The team member who owns this stack. `init --access` sets it."""
    operator: Literal["training-operator", "trainer"] = "training-operator"
    """With `trainer`, Kubeflow Trainer v2 starts the pods of runs."""
    kubernetes: KubernetesMinor = "1.34"
    """The version. `init` writes the highest. Raising it by one upgrades the cluster, one host at a time."""
    endpoint: Address | None = None
    """A free address on the control hosts' network, which floats among them. Several control hosts need it."""
    ssh: Ssh = Field(default_factory=Ssh)
    mirrors: Mirrors = Field(default_factory=Mirrors)
    proxy: Proxy | None = None
    """For apt, containerd, builds and the pods of runs."""
    builder: SshDestination | None = None
    """The host that builds, or with no hosts `[USER@]HOST[:PORT]`. Default: this machine, or the first control host."""
    ascend: Ascend | None = None
    """For hosts with `npus`."""
    firewall: Annotated[Firewall | None, SWITCH] = None
    """Closes all ports that the cluster does not need. Give `true`, or the keys below."""
    monitoring: Annotated[Monitoring | None, SWITCH] = None
    """`true`, or its settings: Prometheus, with metrics and alerts for hosts, GPUs and runs."""
    notify: Notify = Field(default_factory=Notify)
    etcd: Etcd = Field(default_factory=Etcd)
    certificates: Certificates = Field(default_factory=Certificates)
    reboot: Flag = False
    """Whether `up` may reboot a host on which nothing trains, when its new driver needs that."""
    repair: Flag = True
    """Whether an idle host with a faulty GPU resets its GPUs or reboots. If not, it only stays out of service."""
    interrupt: list[Name] = Field(default_factory=list)
    """Hosts whose training may be ended to remove or change them."""
    wait_for_idle: Duration = "1h"
    """How long `up` waits for a busy host before it leaves that for the next `up`."""
    users: dict[UserName, User] = Field(default_factory=dict)
    """Logins to make on every host."""
    ntp: list[HostName] = Field(default_factory=list)
    """Time servers. Default: a host keeps its time service. One with none gets chrony, set to the control hosts."""
    sysctl: dict[KernelSetting, Line | None] = Field(default_factory=dict)
    """Kernel settings on top of those for forwarding, bridge filtering and inotify. `null` leaves one alone."""
    pod_subnet: Subnet = "10.244.0.0/16"
    """The pods' subnet, of which each host takes a /24. Fixed once the cluster is built."""
    service_subnet: Subnet = "10.96.0.0/16"
    """For Kubernetes' services. Fixed once the cluster is built."""
    kubelet: Kubelet = Field(default_factory=Kubelet)
    containerd: Containerd = Field(default_factory=Containerd)
    kube_proxy: KubeProxy = Field(default_factory=KubeProxy)

    @property
    def sources(self) -> Sources:
        """Returns the mirrors, the proxy and the builder together."""
        return Sources(**self.mirrors.model_dump(), proxy=self.proxy, builder=self.builder)


class PlatformSpec(Section):
    """All that the hosts are prepared from."""

    cluster: Cluster = Field(default_factory=Cluster)
    hosts: dict[Name, Host] = Field(default_factory=dict)
    volumes: dict[Name, Volume] = Field(default_factory=dict)
    teams: dict[Name, Team] = Field(default_factory=dict)

    def volumes_of(self, kind: type[_Kind]) -> dict[str, _Kind]:
        """Returns the volumes of one class, sorted by name."""
        return {name: volume for name, volume in sorted(self.volumes.items()) if isinstance(volume, kind)}

    def deployed_volumes(self) -> dict[str, Served]:
        """Returns the volumes whose servers trainyard sets up, sorted by name."""
        served = ((name, each) for name, each in sorted(self.volumes.items()) if isinstance(each, Served))
        return {name: volume for name, volume in served if volume.is_deployed}

    def metadata_copies(self, volume: Replicated) -> list[str]:
        """Returns the hosts with a copy of a deployed volume's metadata: its `metaloggers`, or else one other host."""
        others = [*volume.data_hosts, *self.hosts_with("control"), *sorted(self.hosts)] if volume.is_deployed else []
        return getattr(volume, "metaloggers", []) or [name for name in others if name != volume.lead][:1]

    def hosts_with(self, role: str) -> list[str]:
        """Returns the sorted names of the hosts that have the role."""
        return sorted(name for name, host in self.hosts.items() if role in host.roles)

    def in_service(self, role: str | None = None) -> list[str]:
        """Returns the sorted names of the hosts that are not in maintenance, and have the role if one is given."""
        names = self.hosts_with(role) if role else sorted(self.hosts)
        return [name for name in names if not self.hosts[name].maintenance]

    def with_hosts_in_service(self, old: Self, names: Iterable[str]) -> Self:
        """Returns a copy that also has the hosts of `old`, and in which the named hosts are not in maintenance."""
        known = old.hosts | self.hosts
        active = {name: known[name].model_copy(update={"maintenance": False}) for name in names}
        return self.model_copy(update={"hosts": known | active})

    def addresses_of(self, names: list[str]) -> list[str]:
        """Returns the addresses of the named hosts, in the same order."""
        return [str(self.hosts[name].address) for name in names]

    @property
    def api_address(self) -> str:
        """Returns the address of the API server, which is also where images are pushed to the registry."""
        return self.cluster.endpoint or str(self.hosts[self.hosts_with("control")[0]].address)

    @property
    def api_port(self) -> int:
        """Returns the load balancer's port if the cluster has an `endpoint`, or else the API server's."""
        return BALANCER_PORT if self.cluster.endpoint else API_PORT
