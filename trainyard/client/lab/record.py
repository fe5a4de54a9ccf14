"""A lab's saved record, and the addresses and paths that follow from it."""

import json
import os
import socket
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Self

from trainyard.client.system.files import digest_of, write_private
from trainyard.common.errors import TrainyardError
from trainyard.spec.project import Project

USER = "lab"
MIRROR_PORT = 3142
_FIRST_HOST = 11


def labs_folder() -> Path:
    """Returns the folder that holds all labs, which TRAINYARD_LABS can set."""
    return Path(os.environ.get("TRAINYARD_LABS", "/var/lib/trainyard/labs")).resolve()


def require_root() -> None:
    """Raises unless this process is root."""
    if os.geteuid() != 0:
        raise TrainyardError("The lab needs root: it makes namespaces and mounts. Run this as root, or in `sudo -s`.")


@dataclass
class Lab:
    """Describes a lab. Its /24 has the hosts on a bridge in the lower half, and this machine's link in the last /30."""

    name: str
    """A hash of the project's path and the stack's name, short enough for an interface's name."""
    identity: str = ""
    """A random value that changes when the lab is recreated, which tells Pulumi that its hosts are blank again."""
    subnet: str = ""
    origin: str = ""
    hosts: dict[str, int] = field(default_factory=dict)
    """The last part of each host's address."""

    @classmethod
    def of(cls, project: Project, stack: str) -> Self:
        """Returns the lab of a project's stack, whether or not it exists yet."""
        lab = cls.named(digest_of([str(project.root), stack])[:8])
        lab.origin = str(project.stack_file(stack))
        return lab

    @classmethod
    def named(cls, name: str) -> Self:
        """Loads the lab with this name. If its record is missing or damaged, returns an empty lab."""
        require_root()
        try:
            return cls(**json.loads((labs_folder() / name / "lab.json").read_text()))
        except (FileNotFoundError, ValueError):  # what a crash left can still be taken down
            return cls(name)

    @classmethod
    def all(cls) -> list[Self]:
        """Returns every lab on this machine."""
        require_root()
        return [cls.named(folder.name) for folder in sorted(labs_folder().glob("*/")) if folder.is_dir()]

    def save(self) -> None:
        """Writes the lab's record to its folder."""
        write_private(self.folder / "lab.json", json.dumps(vars(self), indent=2))

    def add_host(self, name: str) -> None:
        """Gives the host the first free address, unless it has one."""
        free = (number for number in range(_FIRST_HOST, 127) if number not in self.hosts.values())
        self.hosts.setdefault(name, next(free))

    def is_reachable(self) -> bool:
        """Returns whether the link to the lab exists. Without it, the lab's traffic would take the default route."""
        try:
            return bool(self.identity) and socket.if_nametoindex(self.link) > 0
        except OSError:
            return False

    def address(self, number: int) -> IPv4Address:
        """Returns the address with this number in the lab's subnet."""
        return IPv4Network(self.subnet)[number]

    def host_address(self, name: str) -> str:
        return str(self.address(self.hosts[name]))

    @property
    def gateway(self) -> IPv4Address:
        return self.address(1)

    @property
    def floating_address(self) -> IPv4Address:
        return self.address(2)

    @property
    def link(self) -> str:
        """Returns the name of this machine's interface to the lab."""
        return f"ty-{self.name}"

    @property
    def folder(self) -> Path:
        return labs_folder() / self.name

    @property
    def switch_namespace(self) -> Path:
        return self.folder / "switch.net"

    @property
    def ssh_key(self) -> Path:
        return self.folder / "id_ed25519"

    @property
    def known_hosts(self) -> Path:
        return self.folder / "known_hosts"

    @property
    def ssh_config(self) -> Path:
        return self.folder / "ssh_config"
