"""The kinds of volumes, and where hosts have their files."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag
from pydantic.json_schema import SkipJsonSchema

from trainyard.spec.host_ranges import with_ranges_spelt_out
from trainyard.spec.values import HostPath, Line, Name, Port, PositiveCount, Section, Size

HostNames = Annotated[list[Name], BeforeValidator(with_ranges_spelt_out)]


class HostPathVolume(Section):
    kind: Literal["hostpath"]
    hosts: HostNames = Field(min_length=1)
    """Each has a folder of its own, and runs that use the volume go to these hosts."""
    path: HostPath
    """The folder. It is made if it is missing."""


class MooseFsVolume(Section):
    kind: Literal["moosefs"]
    master: Name
    """The host that keeps the file system's metadata."""
    chunkservers: HostNames = Field(default_factory=list)
    """The hosts that keep the data. Default: the master."""
    goal: PositiveCount | None = Field(default=None, le=9)
    """Copies of each file. Default: 2, or 1 with one chunk server."""
    path: HostPath | None = None
    """Where those hosts keep it. Default: `/var/lib/trainyard/volumes/NAME`."""
    port: Port = 9419
    """The first of four ports. Volumes that share a host need different ones."""

    @property
    def data_hosts(self) -> list[str]:
        return sorted(set(self.chunkservers or [self.master]))

    @property
    def copies(self) -> int:
        return self.goal or min(2, len(self.data_hosts))

    def storage_folder(self, name: str) -> str:
        return self.path or f"/var/lib/trainyard/volumes/{name}"


class ClaimVolume(Section):
    kind: Literal["claim"]
    size: Size | None = None
    """With it, a claim of the volume's name is made if the namespace has none. Without, it must have one."""
    storage_class: Line | None = None
    """It must allow ReadWriteMany. Default: the cluster's default class."""


def _kind_tag(volume: object) -> str:
    kind = volume.get("kind") if isinstance(volume, dict) else getattr(volume, "kind", None)
    return f"<{kind}>" if kind in ("claim", "hostpath", "moosefs") else "<unknown>"


class _UnknownVolume(Section, extra="ignore"):
    """Only gives the message about its kind."""

    kind: Literal["moosefs", "hostpath", "claim"]


Volume = Annotated[
    Annotated[MooseFsVolume, Tag("<moosefs>")]
    | Annotated[HostPathVolume, Tag("<hostpath>")]
    | Annotated[ClaimVolume, Tag("<claim>")]
    | Annotated[_UnknownVolume, Tag("<unknown>"), SkipJsonSchema()],
    Discriminator(_kind_tag),
]


def mount_point(volume: str) -> str:
    return f"/mnt/trainyard/{volume}"


def files_folder(volume: str) -> str:
    """What pods see of a volume. It lies inside the mount, so a missing mount stops the pod."""
    return f"{mount_point(volume)}/files"
