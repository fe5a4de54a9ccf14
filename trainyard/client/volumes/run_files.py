"""`get`: brings what a run wrote to this machine, from its volume or from the controller's store."""

import filecmp
import json
from pathlib import Path, PurePosixPath

from trainyard.client.runs.store import kept_file, kept_files
from trainyard.client.runs.summary import status_text
from trainyard.client.runs.target import Target
from trainyard.client.volumes.copy import counts_text, with_bar
from trainyard.client.volumes.data import agent
from trainyard.common.api.run import status_of
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import Object
from trainyard.pod.api import kept_folder, output_folder
from trainyard.pod.volumes.transfer import receive
from trainyard.pod.volumes.written import UNFINISHED, merged


def get_files(
    target: Target, name: str, path: str, to: Path | None, attempt: int | None, host: str | None, overwrite: bool
) -> str:
    """Copies an attempt's files at or below `path` to `to`, or else to `NAME-ATTEMPT`. Returns a summary."""
    run = target.run(name)
    status, number = status_of(run), attempt or run["spec"]["attempt"]
    if ".." in path.split("/") or path.startswith("/"):
        raise TrainyardError(f"{path!r} must be a path below the run's working folder or output, with no `..` in it.")
    if (folder := to or Path(f"{name}-{number}")).is_file():
        raise TrainyardError(f"{folder} is a file. Name the folder to put things in, with --to.")
    is_new, only, place = not folder.exists(), str(PurePosixPath(path)), status.get("files") or status.get("output")
    if number == status["attempt"] and "startedAt" not in status:
        raise TrainyardError(f"{name} has not started, so it has written nothing.\n{status_text(run)}")
    if place and not (attempt and kept_files(target.kube, run, number)):
        request = _request(run, number, only)
        with (
            agent(
                target, f"{place['volume']}:", host, _only_host(run), verb="get-run", overwrite=overwrite, **request
            ) as link,
            with_bar(link) as shown,
        ):
            summary = counts_text(receive(folder, shown))
    else:
        summary = _from_store(target, run, number, only, folder, overwrite)
    if to is None and is_new:  # the folder may be inside a run's `code`, and must not be uploaded with it
        with (folder / ".gitignore").open("a") as rules:
            rules.write("*\n")
    return f"{folder}: {summary}"


def list_files(target: Target, run: Object, attempt: int | None, host: str | None) -> dict[str, int]:
    """Returns the size of each file that `get_files` would copy, by its path."""
    status, number = status_of(run), attempt or run["spec"]["attempt"]
    if number == status["attempt"] and "startedAt" not in status:
        return {}
    if (place := status.get("files") or status.get("output")) and not (
        attempt and kept_files(target.kube, run, number)
    ):
        request, volume = _request(run, number, "."), f"{place['volume']}:"
        with agent(target, volume, host, _only_host(run), verb="get-run", overwrite=False, **request) as link:
            return {name: size for name, size in link.receive_message()["entries"].items() if size is not None}
    files = _in_store(target, run, number, ".")
    facts = json.loads(kept_file(target.kube, run, number, "") or "{}")
    return {name: facts[stored]["size"] for name, stored in files.items() if stored in facts}


def _request(run: Object, attempt: int, only: str) -> dict[str, str]:
    own = run["metadata"]["name"]
    return {"kept": kept_folder(own), "output": output_folder(own), "attempt": f"{attempt}-*", "only": only}


def _only_host(run: Object) -> str:
    hosts = {pod["node"] for pod in status_of(run).get("pods", [])}
    return hosts.pop() if len(hosts) == 1 else ""


def _in_store(target: Target, run: Object, attempt: int, only: str) -> dict[str, str]:
    """Returns the store's name for each file at or below `only`, by the path that the user sees."""
    parts: dict[str, dict[str, str]] = {"copied": {}, "output": {}, "": {}}
    for stored in kept_files(target.kube, run, attempt):
        part, _, rest = stored.partition("/") if "/" in stored else ("", "", stored)
        parts.setdefault(part, {})[rest] = stored
    return merged(parts["copied"], parts[""] | parts["output"], only)


def _from_store(target: Target, run: Object, attempt: int, only: str, folder: Path, overwrite: bool) -> str:
    if not (files := _in_store(target, run, attempt, only)):
        wanted = "no files" if only == "." else f"no {json.dumps(only)}"
        raise TrainyardError(f"The cluster has {wanted} of attempt {attempt} of {run['metadata']['name']}.")
    for name, stored in files.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        (unfinished := file.with_name(f"{UNFINISHED}get")).write_bytes(kept_file(target.kube, run, attempt, stored))
        if file.exists() and not overwrite and not filecmp.cmp(file, unfinished, shallow=False):
            unfinished.unlink()
            raise TrainyardError(f"There is a {file} already, with other contents. To replace it, add --overwrite.")
        unfinished.replace(file)
    return f"{len(files)} files."
