"""The controller's store of code and logs, reached through the API server."""

import functools
import hashlib
import json
import os
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from trainyard.common.api.run import CONTROLLER_NAME, PROTOCOL, SYSTEM_NAMESPACE
from trainyard.common.api.store import code_path, files_path, logs_path
from trainyard.common.api.team import USAGE_PATH
from trainyard.common.diagnose.usage import Usage
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import Object


def _ask(kube: Kube, method: str, path: str, content: bytes | None = None) -> bytes | None:
    try:
        return kube.ask_service(SYSTEM_NAMESPACE, CONTROLLER_NAME, method, path, content)
    except KubeError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return None
        raise


@functools.cache
def require_protocol(kube: Kube) -> None:
    """An older controller would pass over what it does not know of a run. One that is down is given the benefit."""
    with suppress(KubeError):
        if int(_ask(kube, "GET", "/") or 1) < PROTOCOL:
            raise TrainyardError(
                "This cluster's controller is older than this trainyard, and cannot start its runs. "
                "Run `pulumi up` with this release on the stack that built the cluster. Training goes on meanwhile."
            )


def usage(kube: Kube) -> Usage | None:
    told: Usage | None = json.loads(_ask(kube, "GET", USAGE_PATH) or "null")
    return told


def store_code(kube: Kube, packed: bytes) -> None:
    path = code_path(hashlib.sha256(packed).hexdigest())
    if _ask(kube, "HEAD", path) is None:
        _ask(kube, "PUT", path, packed)


def stored_files(kube: Kube, run: Object, attempt: int) -> list[str]:
    names: list[str] = json.loads(_ask(kube, "GET", logs_path(run["metadata"]["uid"], attempt)) or "[]")
    return names


def stored_lines(kube: Kube, run: Object, attempt: int, file: str) -> list[str]:
    content = _ask(kube, "GET", f"{logs_path(run['metadata']['uid'], attempt)}/{file}") or b""
    return content.decode(errors="replace").split("\n")[:-1]


def kept_files(kube: Kube, run: Object, attempt: int) -> list[str]:
    """Lists what a run on a cluster with no shared volume has written. No name leads out of its folder."""
    names = json.loads(kept_file(kube, run, attempt, "") or "{}")
    return [name for name in names if not name.startswith("/") and ".." not in name.split("/")]


def kept_file(kube: Kube, run: Object, attempt: int, name: str) -> bytes:
    content = _ask(kube, "GET", f"{files_path(run['metadata']['uid'], attempt)}?name={quote(os.fsencode(name))}")
    if content is None and name:
        raise TrainyardError(f"{name} was removed while it was fetched. Try again when the run is at rest.")
    return content or b""
