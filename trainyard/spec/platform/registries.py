"""Credentials for private registries."""

import base64
import json
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator

from trainyard.spec.secret import Reveal, Secret, is_secret
from trainyard.spec.values import Line, Section

DOCKER_HUB = "docker.io"


def _encrypted(value: object) -> object:
    if not is_secret(value):
        raise ValueError("must be a secret. Set it with `pulumi config set --secret --path`, and remove it from here")
    return value


class Login(Section):
    user: Line
    """The name to log in with."""
    password: Annotated[Secret, BeforeValidator(_encrypted)]
    """A password or token, as a Pulumi secret."""


def registry_of(reference: str) -> str:
    """Returns an image's registry. As in container runtimes, a first part with no dot or port means Docker Hub."""
    first, slash, _ = reference.partition("/")
    return first if slash and (set(first) & set(".:") or first == "localhost") else DOCKER_HUB


def logins_for(references: list[str], logins: Mapping[str, Login]) -> dict[str, Login]:
    """Returns the logins for the registries that these images come from."""
    return {host: logins[host] for host in sorted(set(map(registry_of, references))) if host in logins}


def docker_config(logins: Mapping[str, Login], reveal: Reveal) -> str:
    """Returns the logins as the text of Docker's config.json, or an empty string if there are none."""
    pairs = {host: f"{login.user}:{reveal(login.password)}".encode() for host, login in sorted(logins.items())}
    auths = {host: {"auth": base64.b64encode(pair).decode()} for host, pair in pairs.items()}
    return json.dumps({"auths": auths}) if auths else ""
