"""The settings for logging in to hosts with SSH."""

from typing import Literal

from trainyard.spec.secret import Secret
from trainyard.spec.values import JumpHosts, Line, Port, Section, SshName, UserName


class SshLogin(Section):
    user: UserName | None = None
    """Root, or a user with sudo. Default: what ssh would use."""
    key: Line | None = None
    """The private key's file. Default: the agent and ssh's own settings."""
    port: Port | None = None
    """The SSH port. Default: what ssh would use."""


class HostSsh(SshLogin):
    host: SshName | None = None
    """What you type after `ssh`: a name, an alias or an address. In a range: a range. Default: `address`."""


class Ssh(SshLogin):
    host_keys: Literal["accept-new", "strict"] = "accept-new"
    """`accept-new` records a host's key at first contact, `strict` wants it known. Both refuse a change."""
    known_hosts: Line | None = None
    """Where host keys are kept. Default: `.trainyard/known_hosts`, and `~/.ssh/known_hosts` for reading."""
    jump: JumpHosts | None = None
    """`[USER@]HOST[:PORT]`, or several with commas. SSH, the API and the registry are all reached through it."""
    jump_key: Line | None = None
    """The private key's file for the jump host. Default: `key`."""
    sudo_password: Secret | None = None
    """A secret. `ansible-playbook` cannot read it, and asks with `-K`."""


def split_login(text: str) -> tuple[str | None, str, int | None]:
    """Returns the user, the host and the port of `[USER@]HOST[:PORT]`, where HOST may be in brackets."""
    user, _, place = text.rpartition("@")
    host, _, port = place.rpartition(":")
    if not (host and port.isdecimal()):
        host, port = place, ""
    return user or None, host.strip("[]"), int(port) if port else None
