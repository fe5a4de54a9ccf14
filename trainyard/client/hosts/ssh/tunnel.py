"""One shared SSH connection to a jump host. It outlives the command that opened it, so that kubectl can use it."""

import json
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from trainyard.client.system.commands import CommandError, run, run_detached
from trainyard.client.system.files import digest_of
from trainyard.common.errors import TrainyardError

FILE = "tunnel.json"
_IDLE_TIME = "1h"
_LOCAL_PORTS = range(10_300, 20_000)


def socket_for(login: object) -> Path:
    folder = Path(f"/tmp/trainyard-{os.geteuid()}")  # short, as a socket's path must be
    folder.mkdir(mode=0o700, exist_ok=True)
    if (found := folder.lstat()).st_uid != os.geteuid() or found.st_mode & 0o077:
        raise TrainyardError(f"{folder} is open to another user, and cannot hold a connection. Remove it.")
    return folder / digest_of(login)[:16]


def local_port(owner: Path, target: str) -> int:
    return _LOCAL_PORTS[int(digest_of([str(owner), target]), 16) % len(_LOCAL_PORTS)]


@dataclass(frozen=True)
class Tunnel:
    command: list[str]
    """It ends with the shared connection's socket."""
    destination: str
    forwards: dict[str, int]
    """ADDRESS:PORT behind the jump host: the port on this machine that leads there."""

    @classmethod
    def beside(cls, kubeconfig: Path) -> Self | None:
        file = kubeconfig.with_name(FILE)
        return cls(**json.loads(file.read_text())) if file.is_file() else None

    def open(self) -> None:
        if self.forwards and all(map(_is_listening, self.forwards.values())):
            return
        from filelock import FileLock  # slow to import, and seldom needed

        shared = socket_for(None).with_name(Path(self.command[-1]).name)
        try:
            with FileLock(f"{shared}.lock", timeout=120):
                self._connect(shared)
            for target, port in self.forwards.items():
                self._tell("forward", "-L", f"127.0.0.1:{port}:{target}")
        except CommandError as error:
            said = str(error).partition("This command")[0].strip()
            raise TrainyardError(f"The jump host {self.destination} cannot be used: {said}") from None

    def close(self) -> None:
        with suppress(CommandError):
            self._tell("exit")

    def _connect(self, shared: Path) -> None:
        try:
            self._tell("check")
        except CommandError:
            shared.unlink(missing_ok=True)
            lasting = ("-o", "ControlMaster=yes", "-o", f"ControlPersist={_IDLE_TIME}")
            run_detached(*self.command, *lasting, "-N", self.destination, log=shared.with_suffix(".log"))

    def _tell(self, order: str, *words: str) -> None:
        run(*self.command, "-O", order, *words, self.destination, timeout=30)


def _is_listening(port: int) -> bool:
    """Found without connecting, which would cost a round trip to the cluster."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return True
    return False
