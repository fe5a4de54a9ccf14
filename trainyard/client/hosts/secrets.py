"""Decrypts a stack's secrets outside the Pulumi program, by running `pulumi`, which alone can decrypt them."""

import functools
import json
import shlex

from trainyard.client.system.commands import run
from trainyard.spec.loading.stack import Stack
from trainyard.spec.project import Project
from trainyard.spec.secret import Secret

_AS_ROOT = 'if [ "$(id -u)" = 0 ]; then exec "$@"; else exec sudo {} "$@"; fi'


def decrypt(stack: Stack, secret: Secret) -> str:
    """Returns the secret's clear text."""
    section, *keys = stack.secret_paths[secret.secure]
    path = f"trainyard:{section}" + "".join(f"[{json.dumps(key)}]" for key in keys)
    return _ask_pulumi(stack.project, stack.name, path)


@functools.cache
def _ask_pulumi(project: Project, stack: str, path: str) -> str:
    return run("pulumi", "config", "get", f"--stack={stack}", "--path", path, cwd=project.root).removesuffix("\n")


def as_root(stack: Stack, *words: str) -> tuple[str, str]:
    """Returns a command that runs `words` as root on a host, and the text that its input must start with.

    That text is the sudo password, if there is one. sudo may leave it unread.
    """
    secret = stack.platform.cluster.ssh.sudo_password
    script = _AS_ROOT.format("--stdin --prompt=" if secret else "--non-interactive")
    return shlex.join(["sh", "-c", script, "-", *words]), f"{decrypt(stack, secret)}\n" if secret else ""
