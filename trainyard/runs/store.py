"""The controller's store of code and logs, reached through the API server."""

import hashlib
import json
from http import HTTPStatus

from trainyard.diagnose.usage import Usage
from trainyard.errors import TrainyardError
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import Object
from trainyard.run_api import CONTROLLER_NAME, SYSTEM_NAMESPACE
from trainyard.store_api import code_path, logs_path
from trainyard.team_api import USAGE_PATH


def _ask(kube: Kube, method: str, path: str, content: bytes | None = None) -> bytes | None:
    try:
        return kube.ask_service(SYSTEM_NAMESPACE, CONTROLLER_NAME, method, path, content)
    except KubeError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return None
        raise


def require_store(kube: Kube, name: str) -> None:
    """The controller of release 0.1.0 has none, and would pass over what it does not know of a run."""
    if _ask(kube, "GET", "/") is None:
        raise TrainyardError(
            f"{name} needs a newer controller than this cluster has. "
            "Run `pulumi up` with this release of trainyard on the stack that built the cluster."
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
