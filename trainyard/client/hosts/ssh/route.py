"""The way to a site's hosts over SSH, the same for Ansible and for our own questions."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from trainyard.client.hosts.ssh.errors import explain_failure
from trainyard.client.hosts.ssh.tunnel import Tunnel, socket_for
from trainyard.client.system.commands import find_program
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.platform.ssh import Ssh
from trainyard.spec.project import Project

_Answer = TypeVar("_Answer")
_AT_ONCE = 25
SSH_FAILED = 255


@dataclass(frozen=True)
class Route:
    platform: PlatformSpec
    """With the lab's settings, if it is one."""
    project: Project

    def settings(self, host: str | None = None) -> Ssh:
        """With full paths."""
        own = self.platform.hosts[host].ssh.model_dump(exclude_none=True) if host else {}
        ssh = self.platform.cluster.ssh.model_copy(update=own | {"sudo_password": None})
        key = ssh.key and self.project.root / Path(ssh.key).expanduser()
        if key and not key.is_file():
            raise TrainyardError(f"The SSH key {key} does not exist. Correct `key` under `ssh`.")
        known_hosts = self.project.root / Path(ssh.known_hosts or self.project.private / "known_hosts").expanduser()
        return ssh.model_copy(update={"key": key and str(key), "known_hosts": str(known_hosts)})

    def options(self, ssh: Ssh) -> list[str]:
        """All but the user, the port and the key."""
        if not self.jump:
            return self._direct_options(ssh)
        # Over the one shared connection: sshd turns logins away when many come at once.
        onwards = shlex.join([*self.jump.command, "-o", "ControlMaster=no"]).replace("%", "%%")
        return [*self._direct_options(ssh), "-o", f"ProxyCommand={onwards} -W %h:%p {self.jump.destination}"]

    @cached_property
    def jump(self) -> Tunnel | None:
        if not (ssh := self.settings()).jump:
            return None
        user, _, place = ssh.jump.rpartition("@")
        name, _, port = place.partition(":")
        login = ssh.model_copy(update={"user": user or ssh.user, "port": port})
        words = [*self._direct_options(ssh), *_login(login)]
        return Tunnel(["ssh", *words, "-S", str(socket_for([words, name]))], name, {})

    def login(self, host: str) -> list[str]:
        """All but the command."""
        ssh = self.settings(host)
        return [find_program("ssh") or "ssh", *self.options(ssh), *_login(ssh), str(self.platform.hosts[host].address)]

    def ask(self, host: str, command: str, stdin: str = "", timeout: float = 60) -> "subprocess.CompletedProcess[str]":
        words = [*self.login(host), command]
        try:
            return subprocess.run(
                words, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout, env=_in_english()
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(words, SSH_FAILED, "", f"ssh: timed out after {timeout:.0f} s")

    def explain(self, host: str, said: str) -> str:
        return explain_failure(said, str(self.platform.hosts[host].address), self.settings(host).model_dump())

    def for_each(self, hosts: Iterable[str], question: Callable[[str], _Answer]) -> dict[str, _Answer]:
        self.open()
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            return dict(zip(names := list(hosts), threads.map(question, names), strict=True))

    def open(self) -> None:
        self.project.private.mkdir(mode=0o700, exist_ok=True)  # or ssh could not record host keys
        if self.jump:
            self.jump.open()

    def _direct_options(self, ssh: Ssh) -> list[str]:
        users_own = "" if self.platform.cluster.ssh.known_hosts else " ~/.ssh/known_hosts"
        options = [
            f"StrictHostKeyChecking={'yes' if ssh.host_keys == 'strict' else 'accept-new'}",
            f'UserKnownHostsFile="{ssh.known_hosts}"{users_own}'.replace("%", "%%"),
            "BatchMode=yes",
            "ConnectTimeout=10",
            "ServerAliveInterval=15",
            *(["IdentitiesOnly=yes"] if ssh.key else []),
        ]
        return [word for option in options for word in ("-o", option)]


def _login(ssh: Ssh) -> list[str]:
    given = {"-l": ssh.user, "-p": ssh.port, "-i": ssh.key}
    return [word for flag, value in given.items() if value for word in (flag, str(value))]


def _in_english() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}
