"""The SSH settings for a stack's hosts. Ansible and trainyard's own commands use the same ones."""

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
    """Runs commands on the hosts over SSH, and gives Ansible the options to do the same."""

    platform: PlatformSpec
    """For a lab, this includes the lab's addresses and settings."""
    project: Project

    def settings(self, host: str | None = None) -> Ssh:
        """Returns the SSH settings of the host, or of the cluster, with absolute paths and no sudo password."""
        own = self.platform.hosts[host].ssh.model_dump(exclude_none=True) if host else {}
        ssh = self.platform.cluster.ssh.model_copy(update=own | {"sudo_password": None})
        key = ssh.key and self.project.root / Path(ssh.key).expanduser()
        if key and not key.is_file():
            raise TrainyardError(f"The SSH key {key} does not exist. Correct `key` under `ssh`.")
        known_hosts = self.project.root / Path(ssh.known_hosts or self.project.private / "known_hosts").expanduser()
        return ssh.model_copy(update={"key": key and str(key), "known_hosts": str(known_hosts)})

    def options(self, ssh: Ssh) -> list[str]:
        """Returns ssh's options, except for the user, the port and the key."""
        if not self.jump:
            return self._direct_options(ssh)
        # Use the one shared connection to the jump host, since sshd refuses logins when many come at once.
        proxy_command = shlex.join([*self.jump.command, "-o", "ControlMaster=no"]).replace("%", "%%")
        return [*self._direct_options(ssh), "-o", f"ProxyCommand={proxy_command} -W %h:%p {self.jump.destination}"]

    @cached_property
    def jump(self) -> Tunnel | None:
        """Returns the shared connection to the jump host, or None if there is no jump host."""
        if not (ssh := self.settings()).jump:
            return None
        user, _, place = ssh.jump.rpartition("@")
        name, _, port = place.partition(":")
        login = ssh.model_copy(update={"user": user or ssh.user, "port": port})
        words = [*self._direct_options(ssh), *_login(login)]
        return Tunnel(["ssh", *words, "-S", str(socket_for([words, name]))], name, {})

    def login(self, host: str) -> list[str]:
        """Returns the ssh command line that logs in to the host. The caller appends the remote command."""
        ssh = self.settings(host)
        return [find_program("ssh") or "ssh", *self.options(ssh), *_login(ssh), str(self.platform.hosts[host].address)]

    def ask(self, host: str, command: str, stdin: str = "", timeout: float = 60) -> "subprocess.CompletedProcess[str]":
        """Runs a command on the host and returns the result. A timeout gives the status `SSH_FAILED`."""
        words = [*self.login(host), command]
        try:
            return subprocess.run(
                words,
                input=stdin,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=timeout,
                env=_c_locale_environment(),
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(words, SSH_FAILED, "", f"ssh: timed out after {timeout:.0f} s")

    def explain(self, host: str, said: str) -> str:
        """Returns the cause and the fix for an error of ssh or sudo on this host."""
        return explain_failure(said, str(self.platform.hosts[host].address), self.settings(host).model_dump())

    def for_each(self, hosts: Iterable[str], question: Callable[[str], _Answer]) -> dict[str, _Answer]:
        """Calls `question` for the hosts in parallel, and returns the results by host."""
        self.open()
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            return dict(zip(names := list(hosts), threads.map(question, names), strict=True))

    def open(self) -> None:
        """Creates the folder for host keys, and connects to the jump host if there is one."""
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


def _c_locale_environment() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}
