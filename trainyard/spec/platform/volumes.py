"""The kinds of volumes, and where hosts have their files."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag
from pydantic.json_schema import SkipJsonSchema

from trainyard.spec.loading.host_ranges import expand_ranges
from trainyard.spec.secret import Secret, Variable
from trainyard.spec.values import (
    AnyPort,
    Checksum,
    Endpoint,
    ExportPath,
    Flag,
    FolderName,
    HostName,
    HostPath,
    Line,
    MountOption,
    Name,
    Owner,
    Port,
    PositiveCount,
    RelativePath,
    Section,
    Size,
    SourceUrl,
    Subnet,
    UserName,
    VariableName,
)

HostNames = Annotated[list[Name], BeforeValidator(expand_ranges)]
KindName = Literal["nfs", "moosefs", "hdfs", "cephfs", "hostpath", "claim"]
STORAGE_ROOT = "/var/lib/trainyard/volumes"


class Source(Section):
    url: SourceUrl | None = None
    """A file at http(s), an object at s3://BUCKET/KEY, or all below s3://BUCKET/PREFIX/."""
    git: SourceUrl | None = None
    """A repository at http(s)."""
    checksum: Checksum
    """The SHA-256 of what `url` names, or the whole id of the commit."""
    folder: RelativePath | None = None
    """Where on the volume it goes. Default: the top."""
    unpack: Flag = True
    """Whether a tar, zip or compressed file is unpacked."""
    env: dict[VariableName, Variable] = Field(default_factory=dict)
    """AUTHORIZATION for that HTTP header; AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and the like for S3."""


class AnyVolume(Section):
    owner: Owner | None = None
    """`UID` or `UID:GID`. It gets the top folder, and what `source` and `trainyard data put` bring."""
    source: Source | None = None
    """Fills the volume, once."""


class ServedVolume(AnyVolume):
    """One whose server trainyard sets up, if that is a declared host."""

    allow: list[Subnet] = Field(default_factory=list)
    """Subnets that may reach its servers, besides the cluster's hosts."""

    @property
    def lead(self) -> str:
        """Returns the server that clients ask first: the NFS server, the MooseFS master or the NameNode."""
        raise NotImplementedError

    @property
    def is_deployed(self) -> bool:
        """Returns whether trainyard sets up the servers, as opposed to using existing ones."""
        return "." not in self.lead  # no declared host has a dot in its name

    def ports_by_host(self) -> dict[str, list[int]]:
        """Returns the ports of the volume's servers on each host, or nothing if the volume is not deployed."""
        raise NotImplementedError


class HostPathVolume(AnyVolume):
    kind: Literal["hostpath"]
    hosts: HostNames = Field(default_factory=list)
    """The hosts that have the folder. Each has its own files, so a later try or run goes where its data is."""
    shared: Flag = False
    """In place of `hosts`: the folder is on a file system that every worker has mounted, which is checked."""
    path: HostPath
    """The folder. With `hosts`, a missing one is made, writable for all."""


class NfsVolume(ServedVolume):
    kind: Literal["nfs"]
    server: HostName
    """A declared host, which is made the server. Or an existing server's address or full name."""
    path: ExportPath | None = None
    """The folder that is exported. Default on a declared host: `/var/lib/trainyard/volumes/NAME`."""
    options: list[MountOption] = Field(default_factory=list)
    """Mount options after `hard`, `nosuid` and `nodev`, such as `nconnect=8` or `vers=3`."""

    @property
    def lead(self) -> str:
        return self.server

    def ports_by_host(self) -> dict[str, list[int]]:
        return {self.server: [111, 2049, 20048]} if self.is_deployed else {}


class MooseFsVolume(ServedVolume):
    kind: Literal["moosefs"]
    master: HostName
    """The declared host that keeps the metadata. Or an existing master's address or full name."""
    metaloggers: HostNames = Field(default_factory=list)
    """Hosts that keep a copy of the metadata, and can take over from a lost master. Default: one other host."""
    chunkservers: HostNames = Field(default_factory=list)
    """The hosts that keep the data. Default: the master."""
    goal: PositiveCount | None = Field(default=None, le=9)
    """Copies of each file. Default: 2, or 1 with one chunk server."""
    path: ExportPath | None = None
    """The servers' data folder, `/var/lib/trainyard/volumes/NAME` unless set. For existing servers: a subfolder."""
    port: Port = 9419
    """The first of four ports. Clients use the third. Volumes that share a host need different ones."""
    sync_metadata: Flag = True
    """Whether the master waits for its disk at each change. Without it, a power cut can lose the last seconds."""
    password: Secret | None = None
    """A secret: the password of an existing MooseFS. A new one gets a generated password."""

    @property
    def lead(self) -> str:
        return self.master

    @property
    def data_hosts(self) -> list[str]:
        """Returns the hosts that run chunk servers, or none for an existing installation."""
        return sorted(set(self.chunkservers or [self.master])) if self.is_deployed else []

    @property
    def copies(self) -> int:
        """Returns the number of copies of each file: `goal`, or its default."""
        return self.goal or min(2, len(self.data_hosts))

    def ports_by_host(self) -> dict[str, list[int]]:
        hosts = [self.master, *self.data_hosts, *self.metaloggers] if self.is_deployed else []
        return {host: list(range(self.port, self.port + 4)) for host in hosts}


class HdfsVolume(ServedVolume):
    kind: Literal["hdfs"]
    namenode: HostName
    """The declared host that keeps the metadata. Or an existing NameNode's address or full name."""
    standby_namenodes: list[HostName] = Field(default_factory=list)
    """The other NameNodes of an existing cluster with high availability. The mount uses whichever is active."""
    datanodes: HostNames = Field(default_factory=list)
    """The hosts that keep the data. Default: the NameNode's."""
    replication: PositiveCount | None = Field(default=None, le=9)
    """Copies of each file. Default: 3, or as many as there are DataNodes."""
    path: ExportPath | None = None
    """The servers' data folder, `/var/lib/trainyard/volumes/NAME` unless set. For existing servers: a subfolder."""
    port: AnyPort = 8020
    """The NameNode's port for Hadoop's own clients."""
    http_port: Port = Field(default=9870, ge=1030)
    """The NameNode's WebHDFS port. trainyard's DataNodes use the ports that are 6, 4 and 3 lower."""
    user: UserName = "trainyard"
    """The HDFS user that runs act as."""
    resourcemanager: HostName | None = None
    """The ResourceManager's host or address. Default, if hosts have the role `yarn`: the NameNode's host."""
    yarn_port: AnyPort = 8032
    """The ResourceManager's port for Hadoop's own clients. Its scheduler's port is 2 lower."""
    yarn_http_port: AnyPort = 8088
    """The ResourceManager's HTTP port."""

    @property
    def lead(self) -> str:
        return self.namenode

    @property
    def data_hosts(self) -> list[str]:
        """Returns the hosts that run DataNodes, or none for an existing installation."""
        return sorted(set(self.datanodes or [self.namenode])) if self.is_deployed else []

    @property
    def copies(self) -> int:
        """Returns the number of copies of each file: `replication`, or its default."""
        return self.replication or min(3, len(self.data_hosts))

    @property
    def datanode_ports(self) -> dict[str, int]:
        return {"http": self.http_port - 6, "data": self.http_port - 4, "ipc": self.http_port - 3}

    def ports_by_host(self) -> dict[str, list[int]]:
        hosts = [self.namenode, *self.data_hosts] if self.is_deployed else []
        return {host: [self.port, self.http_port, *self.datanode_ports.values()] for host in hosts}


class CephFsVolume(AnyVolume):
    kind: Literal["cephfs"]
    monitors: list[Endpoint] = Field(min_length=1)
    """Ceph's monitors, each as `HOST` or `HOST:PORT`."""
    user: FolderName = "admin"
    """The Ceph user, without `client.`."""
    key: Secret
    """A secret: what `ceph auth get-key` prints."""
    filesystem: FolderName | None = None
    """The file system's name. Default: Ceph's default one."""
    path: ExportPath = "/"
    """The folder in that file system."""


class ClaimVolume(AnyVolume):
    kind: Literal["claim"]
    size: Size | None = None
    """If the namespace has no claim of the volume's name, one of this size is made. It is never changed or deleted."""
    storage_class: Line | None = None
    """The claim's storage class, which must allow ReadWriteMany. Default: the cluster's default class."""


def _kind_tag(volume: object) -> str:
    kind = volume.get("kind") if isinstance(volume, dict) else getattr(volume, "kind", None)
    return f"<{kind}>" if kind in get_args(KindName) else "<unknown>"


class _UnknownVolume(AnyVolume, extra="ignore"):
    """Only gives the message about its kind."""

    kind: KindName


Volume = Annotated[
    Annotated[NfsVolume, Tag("<nfs>")]
    | Annotated[MooseFsVolume, Tag("<moosefs>")]
    | Annotated[HdfsVolume, Tag("<hdfs>")]
    | Annotated[CephFsVolume, Tag("<cephfs>")]
    | Annotated[HostPathVolume, Tag("<hostpath>")]
    | Annotated[ClaimVolume, Tag("<claim>")]
    | Annotated[_UnknownVolume, Tag("<unknown>"), SkipJsonSchema()],
    Discriminator(_kind_tag),
]
Served = NfsVolume | MooseFsVolume | HdfsVolume
Replicated = MooseFsVolume | HdfsVolume


def folder_of(name: str, volume: Served) -> str:
    """Returns the volume's folder: on its servers' disks if it is deployed, or else in the existing file system."""
    return volume.path or (f"{STORAGE_ROOT}/{name}" if volume.is_deployed else "/")


def hadoop_folder(volume: str) -> str:
    """Returns the folder that holds the Hadoop client's configuration, on hosts and in pods."""
    return f"/etc/trainyard/hadoop/{volume}"


def variable_for(purpose: str, volume: str) -> str:
    """Returns the name of a volume's environment variable, as `TRAINYARD_PURPOSE_VOLUME`."""
    return f"TRAINYARD_{purpose}_{volume.upper().replace('-', '_')}"
