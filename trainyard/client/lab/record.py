"""What a lab is made of, and where it is kept."""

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
    return Path(os.environ.get("TRAINYARD_LABS", "/var/lib/trainyard/labs")).resolve()


def require_root() -> None:
    if os.geteuid() != 0:
        raise TrainyardError("The lab needs root: it makes namespaces and mounts. Run this as root, or in `sudo -s`.")


@dataclass
class Lab:
    """One /24: hosts on a bridge in its lower half, and the link to this machine in its last /30."""

    name: str
    """The same for a project's stack every time, and short enough for an interface's name."""
    identity: str = ""
    """New whenever the lab is made anew, which tells Pulumi that its hosts are blank again."""
    subnet: str = ""
    origin: str = ""
    hosts: dict[str, int] = field(default_factory=dict)
    """The last part of each host's address."""

    @classmethod
    def of(cls, project: Project, stack: str) -> Self:
        lab = cls.named(digest_of([str(project.root), stack])[:8])
        lab.origin = str(project.stack_file(stack))
        return lab

    @classmethod
    def named(cls, name: str) -> Self:
        require_root()
        try:
            return cls(**json.loads((labs_folder() / name / "lab.json").read_text()))
        except (FileNotFoundError, ValueError):  # what a crash left can still be taken down
            return cls(name)

    @classmethod
    def all(cls) -> list[Self]:
        require_root()
        return [cls.named(folder.name) for folder in sorted(labs_folder().glob("*/")) if folder.is_dir()]

    def save(self) -> None:
        write_private(self.folder / "lab.json", json.dumps(vars(self), indent=2))

    def add_host(self, name: str) -> None:
        free = (number for number in range(_FIRST_HOST, 127) if number not in self.hosts.values())
        self.hosts.setdefault(name, next(free))

    def is_reachable(self) -> bool:
        """Without the link, traffic for the lab's addresses would take this machine's default route."""
        try:
            return bool(self.identity) and socket.if_nametoindex(self.link) > 0
        except OSError:
            return False

    def address(self, number: int) -> IPv4Address:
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
