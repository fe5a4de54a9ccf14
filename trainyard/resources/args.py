"""The keywords of the components. scripts/write_args.py writes this file from the stack file's model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pulumi import Input

if TYPE_CHECKING:
    from trainyard.resources import Addon, Run, Volume
    from trainyard.spec import run, run_options


class Nvidia(TypedDict, total=False):
    driver: Input[str] | None
    """The distribution's driver to install and hold, as `535` or `535.247.01`. Default: the one that the host has."""
    open_modules: Input[bool]
    """With `driver`: the open kernel modules."""
    fabric_manager: Input[bool]
    """For hosts with NVSwitch. With `driver`, it is installed at the driver's version."""
    time_slices: Input[int]
    """Offers each GPU this many times. Pods that share one also share its memory."""
    mig: Input[Sequence[Input[str]]]
    """The instances to cut every GPU into, such as `[3g.40gb, 3g.40gb]`."""


class Nccl(TypedDict, total=False):
    interface: Input[str] | None
    """The network interfaces to use, such as `bond0` or `^docker`."""
    debug: Input[Literal["VERSION", "WARN", "INFO", "TRACE"]] | None
    disable_ib: Input[bool] | None
    """Use sockets, and not InfiniBand or RoCE."""
    disable_p2p: Input[bool] | None
    """No direct transfers between the GPUs of one host."""
    adapters: Input[str] | None
    """The RDMA adapters to use, such as `mlx5_0,mlx5_1`."""
    gid_index: Input[int] | None
    traffic_class: Input[int] | None
    gpu_direct: Input[Literal["LOC", "PIX", "PXB", "PHB", "SYS"]] | None
    """The greatest distance between GPU and adapter at which GPUDirect RDMA is used."""


class Fabric(TypedDict, total=False):
    addresses: Input[Mapping[str, Input[str]]]
    """`INTERFACE: ADDRESS/LENGTH`, for IPoIB or RoCE that nothing else sets up. In a range: the first host's."""
    nccl: Input[Nccl | run_options.Nccl]
    """For the pods on this host, with the keys of a run's `nccl`. A run's own come first."""


class YarnShare(TypedDict, total=False):
    memory: Input[str] | None
    """The memory that YARN gets of the host. Default: half of a worker's or a control host's, and else four fifths."""
    cpu: Input[int] | None
    """The cores that YARN gets of the host. Default: the same share."""


class HostSsh(TypedDict, total=False):
    user: Input[str] | None
    """Root, or a user with sudo. Default: what ssh would use."""
    key: Input[str] | None
    """The private key's file. Default: the agent and ssh's own settings."""
    port: Input[int] | None
    """The SSH port. Default: what ssh would use."""
    host: Input[str] | None
    """What you type after `ssh`: a name, an alias or an address. In a range: a range. Default: `address`."""


class Host(TypedDict, total=False):
    address: Input[str] | None
    """The IPv4 address at which the other hosts reach it. Required, except in a lab. In a range: the first host's."""
    roles: Input[Sequence[Input[Literal["control", "worker", "yarn"]]]]
    """One host or three have `control`. Pods go to hosts with `worker`, and Spark and Angel to those with `yarn`."""
    gpus: Input[int]
    """NVIDIA GPUs in the host."""
    nvidia: Input[Nvidia]
    npus: Input[int]
    """Ascend 910 NPUs in the host."""
    rdma: Input[Fabric | bool] | None
    """`true`, or its settings: the host has InfiniBand or RoCE, which GPU runs of several pods then use."""
    yarn: Input[YarnShare]
    labels: Input[Mapping[str, Input[str]]]
    """The node's Kubernetes labels."""
    taints: Input[Sequence[Input[str]]]
    """Each as `KEY=VALUE:NoSchedule`, or with `PreferNoSchedule`."""
    maintenance: Input[bool]
    """No new pod goes to the host, and nothing logs in to it. What trains there goes on."""
    data_root: Input[str] | None
    """A folder on a large disk for images, pods' files, the registry, the store and volumes with no `path`. Fixed once
    the host has joined. Default: `/var/lib`."""
    ssh: Input[HostSsh]
    """What differs from the cluster's `ssh`."""
    system: Input[Literal["debian-12", "debian-13"]] | None
    """In a lab only: what the host is installed with. Default: `debian-12`."""


class Login(TypedDict, total=False):
    user: Input[str]
    """The name to log in with."""
    password: Input[str]
    """A password or token, as a Pulumi secret."""


class Ssh(TypedDict, total=False):
    user: Input[str] | None
    """Root, or a user with sudo. Default: what ssh would use."""
    key: Input[str] | None
    """The private key's file. Default: the agent and ssh's own settings."""
    port: Input[int] | None
    """The SSH port. Default: what ssh would use."""
    host_keys: Input[Literal["accept-new", "strict"]]
    """`accept-new` records a host's key at first contact, `strict` wants it known. Both refuse a change."""
    known_hosts: Input[str] | None
    """Where host keys are kept. Default: `.trainyard/known_hosts`, and `~/.ssh/known_hosts` for reading."""
    jump: Input[str] | None
    """`[USER@]HOST[:PORT]`, or several with commas. SSH, the API and the registry are all reached through it."""
    jump_key: Input[str] | None
    """The private key's file for the jump host. Default: `key`."""
    sudo_password: Input[str] | None
    """A secret. `ansible-playbook` cannot read it, and asks with `-K`."""


class Mirrors(TypedDict, total=False):
    apt: Input[str] | None
    """The Debian archive, for hosts and builds. It replaces the hosts' stock sources."""
    apt_security: Input[str] | None
    """The Debian security archive. Read only together with `apt`."""
    ubuntu: Input[str] | None
    """The Ubuntu archive, for hosts that run Ubuntu. It replaces their stock sources."""
    pip: Input[str] | None
    """A Python package index, for builds."""
    conda: Input[str] | None
    """The conda-forge channel's URL, for builds."""
    go: Input[str] | None
    """A Go module proxy, for builds."""
    maven: Input[str] | None
    """A Maven repository, for builds."""
    releases: Input[str] | None
    """A mirror of GitHub, with its paths, for official releases. Default: GitHub, if no mirror is set."""
    images: Input[str] | None
    """A registry, with or without a path, that mirrors official images. Their programs are not compiled."""
    registry: Input[str] | None
    """A registry that nodes try first for every image that is not the cluster's own."""


class Proxy(TypedDict, total=False):
    url: Input[str]
    """Its address, as `http://HOST:PORT`."""
    user: Input[str] | None
    """For a proxy that asks for a login, by Basic authentication."""
    password: Input[str] | None
    """A secret. Every run can read it, so use an account that is good for nothing else."""
    ca: Input[str] | None
    """A PEM file with the authority that signs what the proxy opens."""
    no_proxy: Input[Sequence[Input[str]]]
    """Names, `.domains` and subnets to reach directly, besides the cluster's own."""


class Ascend(TypedDict, total=False):
    device_plugin: Input[str]
    """The zip file of Ascend Device Plugin."""
    runtime: Input[str] | None
    """The .run file of Ascend Docker Runtime. Default: the one that the hosts have."""
    driver: Input[str] | None
    """The driver's .run file. Default: the one that the hosts have."""
    accept_licence: Input[bool]
    """Whether trainyard may accept the installers' licence for you."""


class Firewall(TypedDict, total=False):
    admins: Input[Sequence[Input[str]]]
    """Where the API and the registry may be used from. SSH is always open. Default: anywhere."""
    open: Input[Sequence[Input[int]]]
    """More TCP ports to open to all."""


class Monitoring(TypedDict, total=False):
    retention: Input[str]
    """How long metrics are kept."""
    alertmanager: Input[str] | None
    """Where alerts are sent. `trainyard doctor` lists them in any case."""
    allow: Input[Sequence[Input[str]]]
    """Subnets that may read the metrics with no credentials, such as a Grafana's. Default: only the cluster's hosts."""


class Receiver(TypedDict, total=False):
    webhook: Input[str] | None
    """A secret: the URL to which each notice is posted as JSON."""
    slack: Input[str] | None
    """A secret: the URL of an incoming webhook that takes Slack's format."""
    mail: Input[Sequence[Input[str]]]
    """Addresses to write to, through `smtp`."""
    events: (
        Input[
            Sequence[
                Input[
                    Literal[
                        "succeeded",
                        "failed",
                        "stopped",
                        "restarted",
                        "preempted",
                        "suspended",
                        "host-fault",
                        "host-recovered",
                        "repairs-halted",
                    ]
                ]
            ]
        ]
        | None
    )
    """The events to report. Default: everything, or with `teams` or `people` all that concerns runs."""
    teams: Input[Sequence[Input[str]]]
    """Only the runs of these teams or namespaces. Default: all."""
    people: Input[Sequence[Input[str]]]
    """Only the runs of these people. Default: all."""


class Smtp(TypedDict, total=False):
    host: Input[str]
    """The mail server."""
    sender: Input[str]
    """The address that mails come from."""
    tls: Input[Literal["starttls", "implicit", "none"]]
    """How the connection is encrypted."""
    port: Input[int] | None
    """The server's port. Default: 587, or 465 with `implicit`, or 25 with `none`."""
    user: Input[str] | None
    """For a server that asks for a login."""
    password: Input[str] | None
    """A secret."""


class Notify(TypedDict, total=False):
    receivers: Input[Mapping[str, Input[Receiver]]]
    smtp: Input[Smtp] | None
    ca: Input[str] | None
    """A PEM file with an authority that signs the receivers' certificates, besides the public ones."""


class Etcd(TypedDict, total=False):
    snapshot_every: Input[str]
    """How often each control host saves a snapshot."""
    keep: Input[int]
    """How many snapshots each control host keeps."""
    folder: Input[str]
    """The folder for snapshots."""
    restore: Input[str] | None
    """A snapshot's file in that folder. The cluster is set back to it, once."""


class Certificates(TypedDict, total=False):
    generation: Input[int]
    """Raise it to renew the control hosts' certificates now. They renew themselves 90 days before they end."""


class User(TypedDict, total=False):
    keys: Input[Sequence[Input[str]]]
    """Public SSH keys, which are added to those the user has, and never removed."""
    sudo: Input[bool]
    """Whether the user may use sudo without a password."""


class Kubelet(TypedDict, total=False):
    disk_eviction: Input[bool]
    """Whether a part of the disk is kept free, by closing volumes, removing unused images and evicting pods."""
    reserved_memory: Input[str] | None
    """The memory of each host that pods cannot take. Default: 1 GiB and 3%, and at most 16 GiB or a quarter."""


class Containerd(TypedDict, total=False):
    restrict_oom_score_adj: Input[bool]
    """For hosts without CAP_SYS_RESOURCE. A host that systemd knows to be a container needs no setting."""


class KubeProxy(TypedDict, total=False):
    size_conntrack: Input[bool]
    """Whether kube-proxy sizes the kernel's connection table, unless the control host is a container. Fixed once the
    cluster is built."""


class ClusterArgs(TypedDict, total=False):
    hosts: Input[Mapping[str, Input[Host]]]
    registries: Input[Mapping[str, Input[Login]]]
    """Logins for private registries, by their host."""
    lab: Input[bool]
    """Make the hosts on this machine. They then need no address, and their GPUs are simulated."""
    namespace: Input[str]
    """Where runs and volumes live."""
    operator: Input[Literal["training-operator", "trainer"]]
    """With `trainer`, Kubeflow Trainer v2 starts the pods of runs."""
    kubernetes: Input[Literal["1.33", "1.34", "1.35", "1.36"] | float]
    """The version. `init` writes the highest. Raising it by one upgrades the cluster, one host at a time."""
    endpoint: Input[str] | None
    """A free address on the control hosts' network, which floats among them. Several control hosts need it."""
    ssh: Input[Ssh]
    mirrors: Input[Mirrors]
    proxy: Input[Proxy] | None
    """For apt, containerd, builds and the pods of runs."""
    builder: Input[str] | None
    """The host that builds, or with no hosts `[USER@]HOST[:PORT]`. Default: this machine, or the first control host."""
    ascend: Input[Ascend] | None
    """For hosts with `npus`."""
    firewall: Input[Firewall | bool] | None
    """Closes all ports that the cluster does not need. Give `true`, or the keys below."""
    monitoring: Input[Monitoring | bool] | None
    """`true`, or its settings: Prometheus, with metrics and alerts for hosts, GPUs and runs."""
    notify: Input[Notify]
    etcd: Input[Etcd]
    certificates: Input[Certificates]
    reboot: Input[bool]
    """Whether `up` may reboot a host on which nothing trains, when its new driver needs that."""
    repair: Input[bool]
    """Whether an idle host with a faulty GPU resets its GPUs or reboots. If not, it only stays out of service."""
    interrupt: Input[Sequence[Input[str]]]
    """Hosts whose training may be ended to remove or change them."""
    wait_for_idle: Input[str]
    """How long `up` waits for a busy host before it leaves that for the next `up`."""
    users: Input[Mapping[str, Input[User]]]
    """Logins to make on every host."""
    ntp: Input[Sequence[Input[str]]]
    """Time servers. Default: a host keeps its time service. One with none gets chrony, set to the control hosts."""
    sysctl: Input[Mapping[str, Input[str]]]
    """Kernel settings on top of those for forwarding, bridge filtering and inotify. `null` leaves one alone."""
    pod_subnet: Input[str]
    """The pods' subnet, of which each host takes a /24. Fixed once the cluster is built."""
    service_subnet: Input[str]
    """For Kubernetes' services. Fixed once the cluster is built."""
    kubelet: Input[Kubelet]
    containerd: Input[Containerd]
    kube_proxy: Input[KubeProxy]


class Addons(TypedDict, total=False):
    gpus: Input[bool]
    """Whether to install NVIDIA's device plugin. It goes to nodes labelled `nvidia.com/gpu.present=true`."""
    storage_class: Input[str] | None
    """For the controller's store of code and logs. Default: the cluster's default class."""


class ExistingClusterArgs(TypedDict, total=False):
    kubeconfig: Input[str] | Input[Mapping[str, Any]] | None
    """For a stack with no hosts: the existing cluster. Default: the files in `KUBECONFIG`, or `~/.kube/config`."""
    context: Input[str] | None
    """The kubeconfig's context. Default: the current one, as long as it leads to the cluster that the stack is on."""
    addons: Input[Addons | bool] | None
    """Installs the add-ons that an existing cluster lacks. Give `true`, or the keys below."""
    repository: Input[str] | None
    """`HOST/PATH` that an existing cluster pulls from, for the images that trainyard builds."""
    member: Input[str] | None
    """The team member who owns this stack. `init --access` sets it."""
    namespace: Input[str]
    """Where runs and volumes live."""
    mirrors: Input[Mirrors]
    proxy: Input[Proxy] | None
    """For apt, containerd, builds and the pods of runs."""
    builder: Input[str] | None
    """The host that builds, or with no hosts `[USER@]HOST[:PORT]`. Default: this machine, or the first control host."""
    ssh: Input[Ssh]
    operator: Input[Literal["training-operator", "trainer"]]
    """With `trainer`, Kubeflow Trainer v2 starts the pods of runs."""
    registries: Input[Mapping[str, Input[Login]]]
    """Logins for private registries, by their host."""
    notify: Input[Notify]


class Source(TypedDict, total=False):
    url: Input[str] | None
    """A file at http(s), an object at s3://BUCKET/KEY, or all below s3://BUCKET/PREFIX/."""
    git: Input[str] | None
    """A repository at http(s)."""
    checksum: Input[str]
    """The SHA-256 of what `url` names, or the whole id of the commit."""
    folder: Input[str] | None
    """Where on the volume it goes. Default: the top."""
    unpack: Input[bool]
    """Whether a tar, zip or compressed file is unpacked."""
    env: Input[Mapping[str, Input[str | float]]]
    """AUTHORIZATION for that HTTP header; AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and the like for S3."""


class VolumeArgs(TypedDict, total=False):
    owner: Input[str] | None
    """`UID` or `UID:GID`. It gets the top folder, and what `source` and `trainyard data put` bring."""
    source: Input[Source] | None
    """Fills the volume, once."""
    kind: Input[Literal["nfs", "moosefs", "hdfs", "cephfs", "hostpath", "claim"]]
    size: Input[str] | None
    """If the namespace has no claim of the volume's name, one of this size is made. It is never changed or deleted."""
    storage_class: Input[str] | None
    """The claim's storage class, which must allow ReadWriteMany. Default: the cluster's default class."""
    hosts: Input[Sequence[Input[str]]]
    """The hosts that have the folder. Each has its own files, so a later try or run goes where its data is."""
    shared: Input[bool]
    """In place of `hosts`: the folder is on a file system that every worker has mounted, which is checked."""
    path: Input[str] | None
    """The folder that is exported. Default on a declared host: `/var/lib/trainyard/volumes/NAME`."""
    monitors: Input[Sequence[Input[str]]]
    """Ceph's monitors, each as `HOST` or `HOST:PORT`."""
    user: Input[str]
    """The HDFS user that runs act as."""
    key: Input[str]
    """A secret: what `ceph auth get-key` prints."""
    filesystem: Input[str] | None
    """The file system's name. Default: Ceph's default one."""
    allow: Input[Sequence[Input[str]]]
    """Subnets that may reach its servers, besides the cluster's hosts."""
    namenode: Input[str]
    """The declared host that keeps the metadata. Or an existing NameNode's address or full name."""
    standby_namenodes: Input[Sequence[Input[str]]]
    """The other NameNodes of an existing cluster with high availability. The mount uses whichever is active."""
    datanodes: Input[Sequence[Input[str]]]
    """The hosts that keep the data. Default: the NameNode's."""
    replication: Input[int] | None
    """Copies of each file. Default: 3, or as many as there are DataNodes."""
    port: Input[int]
    """The first of four ports. Clients use the third. Volumes that share a host need different ones."""
    http_port: Input[int]
    """The NameNode's WebHDFS port. trainyard's DataNodes use the ports that are 6, 4 and 3 lower."""
    resourcemanager: Input[str] | None
    """The ResourceManager's host or address. Default, if hosts have the role `yarn`: the NameNode's host."""
    yarn_port: Input[int]
    """The ResourceManager's port for Hadoop's own clients. Its scheduler's port is 2 lower."""
    yarn_http_port: Input[int]
    """The ResourceManager's HTTP port."""
    master: Input[str]
    """The declared host that keeps the metadata. Or an existing master's address or full name."""
    metaloggers: Input[Sequence[Input[str]]]
    """Hosts that keep a copy of the metadata, and can take over from a lost master. Default: one other host."""
    chunkservers: Input[Sequence[Input[str]]]
    """The hosts that keep the data. Default: the master."""
    goal: Input[int] | None
    """Copies of each file. Default: 2, or 1 with one chunk server."""
    sync_metadata: Input[bool]
    """Whether the master waits for its disk at each change. Without it, a power cut can lose the last seconds."""
    password: Input[str] | None
    """A secret: the password of an existing MooseFS. A new one gets a generated password."""
    server: Input[str]
    """A declared host, which is made the server. Or an existing server's address or full name."""
    options: Input[Sequence[Input[str]]]
    """Mount options after `hard`, `nosuid` and `nodev`, such as `nconnect=8` or `vers=3`."""


class TeamArgs(TypedDict, total=False):
    gpus: Input[int]
    """The team's quota. Other teams may borrow idle GPUs. All quotas together cannot exceed the workers' GPUs."""
    npus: Input[int]
    """The team's quota of Ascend NPUs."""
    borrow: Input[int] | None
    """The most devices that the team may use beyond its quota. Default: all that are idle."""
    priorities: Input[Sequence[Input[Literal["low", "normal", "high"]]]]
    """The priorities that the team's runs may have."""
    idle_limit: Input[str] | None
    """A run whose GPUs have all done no work for this long, at least 10m, is suspended. Default: never."""
    volumes: Input[Sequence[Input[str]]] | Sequence[Input[str] | Volume]
    """The stack's volumes that the team may use, of any kind but `claim`."""
    host_network: Input[bool]
    """Whether its pods may use their host's network, and so the RDMA fabric."""
    host_paths: Input[Sequence[Input[str]]]
    """Folders of the hosts that its pods may mount."""
    privileged: Input[bool]
    """Whether its pods may do anything, which makes its members root on the hosts."""


class AddonArgs(TypedDict, total=False):
    chart: Input[str] | None
    """A Helm chart: its folder or `.tgz` file in the project, its name in `repository`, or an `oci://` address."""
    repository: Input[str] | None
    """The Helm repository that has the chart. Its login, if it needs one, goes under `trainyard:registries`."""
    version: Input[str] | None
    """The chart's exact version. It is required for a chart from a repository or a registry."""
    values: Input[Mapping[str, Any]]
    """The chart's values. Any text among them may be a Pulumi secret."""
    values_files: Input[Sequence[Input[str]]]
    """Files with more values. A later file overrides an earlier one, and `values` overrides them all."""
    manifests: Input[Sequence[Input[str]]]
    """YAML files with Kubernetes objects, or folders of such files."""
    secrets: Input[Mapping[str, Input[Mapping[str, Input[str]]]]]
    """Kubernetes Secrets to make in the namespace, as `NAME: {KEY: VALUE}`. A value may be a Pulumi secret."""
    namespace: Input[str] | None
    """The namespace for objects that name none. It is made if it is missing. Default: the add-on's name."""
    after: Input[Sequence[Input[str]]] | Sequence[str | Addon]
    """The add-ons that must be ready before this one is installed."""
    before_runs: Input[bool]
    """Whether runs need it. They are then submitted once it is ready, and it is not removed until all have ended."""
    images: Input[Sequence[Input[str]]]
    """For a bundle: images that no pod template names, such as those that an operator is given in a variable."""


class Containers(TypedDict, total=False):
    count: Input[int]
    """How many."""
    cpu: Input[int]
    """Cores for each."""
    memory: Input[str] | None
    """Java's heap, for each. Default: `1Gi` for an executor, `2Gi` for a server."""


class Parallel(TypedDict, total=False):
    data: Input[int] | None
    """Copies of the model. Default: as many as the ranks make."""
    tensor: Input[int]
    """Ranks that share each layer: MindSpore's model parallelism. Scripts read `TRAINYARD_TENSOR_PARALLEL`."""
    pipeline: Input[int]
    """Stages that the layers are divided among. Scripts read `TRAINYARD_PIPELINE_PARALLEL`."""


class Elastic(TypedDict, total=False):
    min_nodes: Input[int]
    """Training starts, and goes on, with this many of the run's `nodes`."""
    restarts: Input[int]
    """How often the ranks regroup after a failure before the run fails."""


class Rdma(TypedDict, total=False):
    resource: Input[str]
    """What the cluster's RDMA device plugin offers, such as `rdma/hca`. Pods also get the capability `IPC_LOCK`."""
    count: Input[int]
    """How many of that resource each pod gets."""
    networks: Input[Sequence[Input[str]]]
    """Multus networks to attach."""


class Coordinate(TypedDict, total=False):
    address: Input[str]
    """HOST:PORT as the sites reach it. HOST may be a declared host."""
    node_port: Input[int] | None
    """From 30000 to 32767, if a router forwards another port to it. Default: that of `address`."""
    key: Input[str] | None
    """The secret that invitations are made from. `trainyard invite` sets it."""
    sites: Input[Sequence[Input[str]]]
    """Up to 64 names. Taking one out revokes its invitation. A change starts no new attempt."""
    rounds: Input[int]
    """The number of rounds."""
    local_steps: Input[int]
    """The steps that each site takes in a round."""
    least_sites: Input[int]
    """A round needs the weights of this many."""
    strategy: Input[Literal["fedavg", "fedmedian", "fedadam"]]
    """How Flower combines the weights. `fedavg` is the mean, weighted by each site's examples."""
    learning_rate: Input[float]
    """The learning rate of `fedadam`."""
    patience: Input[str]
    """How long a round that has enough sites waits for the others."""


class Rearranged(TypedDict, total=False):
    name: Input[str] | None
    """The shared name."""
    axes: Input[Sequence[Input[int]]] | None
    """The site's axes, in the federation's order. `[1, 0]` transposes."""
    shape: Input[Sequence[Input[int]]] | None
    """The shape that the parameter gets after its axes are ordered."""


class Join(TypedDict, total=False):
    invitation: Input[str] | None
    """A secret, which `trainyard accept` sets."""
    address: Input[str] | None
    """HOST:PORT of the coordinator. Default: the one in the invitation."""
    metrics: Input[Sequence[Input[str]]] | None
    """The only metrics that may leave the site. A report holds at most 16. Default: all that are reported."""
    mapping: Input[Mapping[str, Input[Rearranged | str]]]
    """Maps a parameter's name here to its shared name. `*` stands for any text, and `null` keeps it at the site."""
    patience: Input[str]
    """How long to wait for a coordinator that does not answer."""


class Federation(TypedDict, total=False):
    coordinate: Input[Coordinate] | None
    join: Input[Join] | None


class Mount(TypedDict, total=False):
    path: Input[str]
    """The mount path in the pod."""
    folder: Input[str] | None
    """The only folder of the volume to show there. Unless it is read-only, it is made if it is missing."""
    read_only: Input[bool]
    """Whether the pod may only read it."""


class Shard(TypedDict, total=False):
    volume: Input[str] | Volume
    """The volume that holds the data set."""
    folder: Input[str] | None
    """The data set's folder on that volume. Default: the top."""
    by: Input[Literal["files", "lines", "folders"]] | None
    """What is divided. Default: folders such as `part-0`, or else files. A layout that is ambiguous is refused."""
    pattern: Input[str]
    """The files that count, such as `*.jsonl`. Hidden ones never do."""
    header: Input[bool]
    """With `by: lines`: each file's first line is no record, and every piece of the file starts with it."""
    local_copy: Input[bool]
    """Copy the pod's part to its host's disk first. Later runs use the copy again."""
    copy_limit: Input[str]
    """The most that the copies of all runs in the namespace take on one host."""


class Role(TypedDict, total=False):
    image: Input[str] | None
    """A folder in `images/`, or a reference with a tag, a digest or a slash in it. Required, unless `job` gives it."""
    command: Input[Sequence[Input[str | float]] | str] | None
    """A list of words, or one string for bash. Required, unless `job` gives it or `launch` is `none`."""
    args: Input[Sequence[Input[str | float]]] | None
    """With `launch: none`: the container's arguments. In `spark` and `angel`: the application's."""
    cpu: Input[str | float] | None
    """Cores reserved for each pod. Default: a share of the host by its GPUs."""
    memory: Input[str] | None
    """Memory reserved for each pod, and its limit. Give a unit, as in `16Gi`. Default: a share by its GPUs."""
    env: Input[Mapping[str, Input[str | float]]]
    """Environment variables. A value may name others, as in `/x:$PATH`, or be a Pulumi secret."""
    container: Input[str] | None
    """The main container's name, where the kind of job leaves it free: in `batch` and `mpi`."""
    restart: Input[Literal["Never", "OnFailure", "Always", "ExitCode"]] | None
    """Has the operator restart single pods. `retries` restarts all ranks together. Default: `Never`."""
    pod: Input[Mapping[str, Any]]
    """An overlay on the pod template. Lists of named items merge by name, and `null` removes a key. The main container
    has the framework's name, or `mpi` under `launch: once`."""
    nodes: Input[int] | None
    """Pods of this role."""
    gpus: Input[int] | None
    """GPUs for each of them."""
    npus: Input[int] | None
    """NPUs for each of them."""


class RunArgs(TypedDict, total=False):
    application: Input[str] | None
    """The jar or the Python file. It is required."""
    main_class: Input[str] | None
    """The class to run. Default: the jar's own."""
    jars: Input[Sequence[Input[str]]]
    """As for `spark-submit`."""
    py_files: Input[Sequence[Input[str]]]
    """As for `spark-submit`."""
    files: Input[Sequence[Input[str]]]
    """As for `spark-submit`."""
    archives: Input[Sequence[Input[str]]]
    """Each may end in `#NAME`, the folder that it is unpacked to."""
    conf: Input[Mapping[str, Input[str | float]]]
    """Spark's own settings. They override what the other keys give."""
    executors: Input[Containers | run_options.Containers] | None
    """Spark's executors."""
    servers: Input[Containers | run_options.Containers] | None
    """Angel's parameter servers."""
    image: Input[str] | None
    """A folder in `images/`, or a reference with a tag, a digest or a slash in it. Required, unless `job` gives it."""
    command: Input[Sequence[Input[str | float]] | str] | None
    """A list of words, or one string for bash. Required, unless `job` gives it or `launch` is `none`."""
    args: Input[Sequence[Input[str | float]]] | None
    """With `launch: none`: the container's arguments. In `spark` and `angel`: the application's."""
    cpu: Input[str | float] | None
    """Cores reserved for each pod. Default: a share of the host by its GPUs."""
    memory: Input[str] | None
    """Memory reserved for each pod, and its limit. Give a unit, as in `16Gi`. Default: a share by its GPUs."""
    env: Input[Mapping[str, Input[str | float]]]
    """Environment variables. A value may name others, as in `/x:$PATH`, or be a Pulumi secret."""
    container: Input[str] | None
    """The main container's name, where the kind of job leaves it free: in `batch` and `mpi`."""
    restart: Input[Literal["Never", "OnFailure", "Always", "ExitCode"]] | None
    """Has the operator restart single pods. `retries` restarts all ranks together. Default: `Never`."""
    pod: Input[Mapping[str, Any]]
    """An overlay on the pod template. Lists of named items merge by name, and `null` removes a key. The main container
    has the framework's name, or `mpi` under `launch: once`."""
    job: Input[str] | None
    """A module in `jobs/`. The other keys override its settings."""
    params: Input[Mapping[str, Any]]
    """Arguments of the job module's `declare` function."""
    framework: Input[
        Literal[
            "batch",
            "pytorch",
            "oneflow",
            "paddle",
            "mindspore",
            "tensorflow",
            "jax",
            "xgboost",
            "ray",
            "mpi",
            "spark",
            "angel",
        ]
    ]
    """What the script uses."""
    requirements: Input[Sequence[Input[str]] | str] | None
    """Packages for the image: a list for pip, requirements.txt, pyproject.toml, uv.lock or environment.yml."""
    code: Input[str] | PathLike[str] | None
    """A folder that is shipped with the run and made its working folder."""
    ship: Input[Sequence[Input[str]]]
    """Paths below `code` that travel although they are ignored or look private. `'!PATH'` leaves a path out."""
    workdir: Input[str] | None
    """The working folder, if not that of `code` or of the image."""
    setup: Input[str] | None
    """A shell command, run once in each pod before `command`."""
    launch: Input[Literal["per-gpu", "per-node", "once", "none"]] | None
    """How often the command is started. Default: `per-gpu` for its one Python program, else `per-node`."""
    nodes: Input[int]
    """Pods that train."""
    gpus: Input[int]
    """GPUs for each pod."""
    npus: Input[int]
    """Ascend NPUs for each pod."""
    processes: Input[int] | None
    """Ranks in each pod. Default: one for each GPU or NPU, or one."""
    parallel: Input[Parallel | run_options.Parallel] | None
    """How the ranks divide a model. The product of its keys must be the number of ranks."""
    rank_table: Input[bool]
    """MindSpore on Ascend: ranks find each other by a rank table, and not through a scheduler."""
    elastic: Input[Elastic | run_options.Elastic] | None
    """PyTorch goes on when pods come and go."""
    spread: Input[bool]
    """Put no two pods of the run on one host."""
    host_network: Input[bool]
    """Pods use their host's network."""
    nccl: Input[Nccl | run_options.Nccl] | None
    """NCCL's settings."""
    rdma: Input[Rdma | run_options.Rdma] | None
    """For a cluster that has an RDMA device plugin or Multus."""
    federation: Input[Federation] | None
    """Trains one model with other clusters, in rounds."""
    ports: Input[Sequence[Input[int]]]
    """What `trainyard forward` forwards."""
    volumes: Input[Mapping[str, Input[Mount | run_options.Mount | str]]]
    """Volume name: mount path. Or a mapping with the next three keys."""
    shard: Input[Shard | run_options.Shard] | None
    """Splits a data set among the ranks."""
    output: Input[str] | Volume | None
    """The volume for the working folder and `$TRAINYARD_OUTPUT`. Default: a shared one that the cluster has."""
    resume_from: Input[str] | Run | None
    """A run, or a folder on the `output` volume. The output and the working folder start with its files."""
    retries: Input[int]
    """How often all ranks are started again after a failure. A lost host, an eviction or a failed GPU spends none."""
    deadline: Input[str] | None
    """The most running time that an attempt gets, retries included, as `90s`, `1h30m` or `2d`."""
    stall: Input[str] | None
    """If no rank prints for so long, their stacks are saved and the try fails. `retries` then defaults to 3."""
    host_timeout: Input[str] | None
    """How long a silent host may take to return, after the 50 s that Kubernetes takes to notice. Default: `10s`."""
    priority: Input[Literal["low", "normal", "high"]]
    """A run with a higher one starts first. On a cluster with teams, it also preempts a run with a lower one."""
    grace: Input[str] | None
    """The time between SIGTERM and SIGKILL. Default: `30s`."""
    hold_on_failure: Input[str] | None
    """How long the pods stay after the last failure, for `trainyard shell`. At most a day."""
    suspend: Input[bool]
    """Ends the run's pods. When you remove this key, the same attempt goes on from its files."""
    wait: Input[Literal["submitted", "started", "finished"]]
    """What `pulumi up` waits for. A run that is queued counts as started."""
    roles: Input[Mapping[Literal["chief", "master", "worker", "ps", "evaluator", "launcher"], Input[Role | run.Role]]]
    """For the pods of one role: its own `nodes`, `gpus`, `npus`, and the keys of pods."""
    manifest: Input[Mapping[str, Any]]
    """An overlay on the whole job object, as `pod` is on its pod templates."""
    defaults: Input[bool]
    """`false` gives the job only what is written, and the run's own name."""
