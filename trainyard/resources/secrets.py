"""Secrets in clear text, as inputs of resources."""

import base64
import functools
import json
import operator
from collections.abc import Callable, Mapping
from typing import Any

import pulumi

from trainyard.runs.declaration import pull_logins
from trainyard.spec.registries import Login
from trainyard.spec.run import RunSpec
from trainyard.spec.secret import Secret
from trainyard.spec.stack import Stack

Reveal = Callable[[Secret], str]


@functools.cache
def _decrypted(section: str) -> Any:
    return pulumi.Config("trainyard").get_object(section)


def revealer(stack: Stack) -> Reveal:
    """Pulumi hands nested secrets over as plain text, so they are found by their place in the file."""

    def reveal(secret: Secret) -> str:
        section, *path = stack.secret_paths[secret.secure]
        return str(functools.reduce(operator.getitem, path, _decrypted(str(section))))

    return reveal


def docker_config(logins: Mapping[str, Login], reveal: Reveal) -> str:
    pairs = {host: f"{login.user}:{reveal(login.password)}".encode() for host, login in sorted(logins.items())}
    auths = {host: {"auth": base64.b64encode(pair).decode()} for host, pair in pairs.items()}
    return json.dumps({"auths": auths}) if auths else ""


def run_secrets(spec: RunSpec, registries: Mapping[str, Login], reveal: Reveal) -> dict[str, Any]:
    """The caller marks each as a secret."""
    return {
        "secrets": {key: reveal(secret) for key, secret in spec.secrets().items()},
        "logins": docker_config(pull_logins(spec, registries), reveal),
    }
