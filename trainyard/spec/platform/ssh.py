"""The settings for logging in to hosts with SSH."""

from typing import Literal

from trainyard.spec.secret import Secret
from trainyard.spec.values import JumpHost, Line, Port, Section, UserName


class HostSsh(Section):
    user: UserName | None = None
    """Root, or a user with sudo. Default: what ssh would use."""
    key: Line | None = None
    """The private key's file. Default: the agent and ssh's own settings."""
    port: Port | None = None
    """Of sshd. Default: what ssh would use."""


class Ssh(HostSsh):
    host_keys: Literal["accept-new", "strict"] = "accept-new"
    """`accept-new` records a host's key at first contact, `strict` wants it known. Both refuse a change."""
    known_hosts: Line | None = None
    """Where host keys are kept. Default: `.trainyard/known_hosts`, and `~/.ssh/known_hosts` for reading."""
    jump: JumpHost | None = None
    """`[USER@]HOST[:PORT]`. SSH, the API and the registry are all reached through it."""
    sudo_password: Secret | None = None
    """A secret. `ansible-playbook` cannot read it, and asks with `-K`."""
