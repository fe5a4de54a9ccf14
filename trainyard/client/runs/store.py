"""The controller's store of code and logs, reached through the API server."""

import functools
import json
import os
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from trainyard.common.api.notify import BACKLOG_PATH, Backlog
from trainyard.common.api.run import CONTROLLER_NAME, PROTOCOL, SYSTEM_NAMESPACE
from trainyard.common.api.store import HEALTH_PATH, files_path, logs_path
from trainyard.common.api.team import USAGE_PATH
from trainyard.common.diagnose.usage import Usage
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import Object


def _request(kube: Kube, method: str, path: str, content: bytes | None = None) -> bytes | None:
    try:
        return kube.proxy_request(SYSTEM_NAMESPACE, CONTROLLER_NAME, method, path, content)
    except KubeError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return None
        raise


@functools.cache
def require_protocol(kube: Kube) -> None:
    """Raises if the controller is older than this client, since it would ignore fields that it does not know.

    A controller that does not answer passes the check.
    """
    with suppress(KubeError):
        if int(_request(kube, "GET", "/") or 1) < PROTOCOL:
            raise TrainyardError(
                "This cluster's controller is older than this trainyard, and cannot start its runs. "
                "Run `pulumi up` with this release on the stack that built the cluster. Training goes on meanwhile."
            )


def is_controller_alive(kube: Kube) -> bool:
    """Returns whether the controller answers, and says that it works."""
    try:
        return _request(kube, "GET", HEALTH_PATH) is not None
    except KubeError:
        return False


def usage(kube: Kube) -> Usage | None:
    """Returns the controller's report of queues and GPU holders, or None if it serves none."""
    report: Usage | None = json.loads(_request(kube, "GET", USAGE_PATH) or "null")
    return report


def backlogs(kube: Kube) -> dict[str, Backlog]:
    """Returns how many notices wait for each receiver, and why."""
    found: dict[str, Backlog] = json.loads(_request(kube, "GET", BACKLOG_PATH) or "{}")
    return found


def stored_files(kube: Kube, run: Object, attempt: int) -> list[str]:
    """Returns the names of the files in an attempt's log folder."""
    names: list[str] = json.loads(_request(kube, "GET", logs_path(run["metadata"]["uid"], attempt)) or "[]")
    return names


def stored_lines(kube: Kube, run: Object, attempt: int, file: str) -> list[str]:
    """Returns the lines of a file in an attempt's log folder, or no lines if the file is missing."""
    content = _request(kube, "GET", f"{logs_path(run['metadata']['uid'], attempt)}/{file}") or b""
    return content.decode(errors="replace").split("\n")[:-1]


def kept_files(kube: Kube, run: Object, attempt: int) -> list[str]:
    """Lists the files that an attempt kept in the store, for lack of a shared volume. Unsafe paths are dropped."""
    names = json.loads(kept_file(kube, run, attempt, "") or "{}")
    return [name for name in names if not name.startswith("/") and ".." not in name.split("/")]


def kept_file(kube: Kube, run: Object, attempt: int, name: str) -> bytes:
    """Returns the contents of a kept file. With an empty name, returns the JSON listing of all of them."""
    content = _request(kube, "GET", f"{files_path(run['metadata']['uid'], attempt)}?name={quote(os.fsencode(name))}")
    if content is None and name:
        raise TrainyardError(f"{name} was removed while it was fetched. Try again when the run has ended.")
    return content or b""
