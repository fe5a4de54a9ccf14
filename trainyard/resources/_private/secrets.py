"""Secrets in clear text, as inputs of resources."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import pulumi

from trainyard.client.runs.declaration import pull_logins
from trainyard.spec.federation import SITES
from trainyard.spec.loading.stack import Stack
from trainyard.spec.platform.registries import Login, docker_config
from trainyard.spec.rules.federation import coordinator_settings
from trainyard.spec.run import RunSpec
from trainyard.spec.secret import Reveal, Secret


@functools.cache
def _decrypted(section: str) -> Any:
    return pulumi.Config("trainyard").get_object(section)


def decrypter(stack: Stack) -> Reveal:
    """Returns a function that gives a secret's clear text.

    Pulumi hands nested secrets over as plain text, so the function finds each by its key path in the stack file.
    """

    def reveal(secret: Secret) -> str:
        section, *path = stack.secret_paths[secret.secure]
        return str(functools.reduce(operator.getitem, path, _decrypted(str(section))))

    return reveal


def run_secrets(spec: RunSpec, registries: Mapping[str, Login], reveal: Reveal) -> dict[str, Any]:
    """Returns the run's secrets and registry logins in clear text. The caller must mark each as a Pulumi secret."""
    sites = {SITES: "\n".join(own.sites)} if (own := coordinator_settings(spec)) and own.key else {}
    return {
        "secrets": {key: reveal(secret) for key, secret in spec.secrets().items()} | sites,
        "logins": docker_config(pull_logins(spec, registries), reveal),
    }
