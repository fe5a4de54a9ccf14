"""Writes files and puts them into effect, as one task.

With `template` and a handler, a run that is killed in between never restarts the service: the next one
finds the file unchanged. This leaves a mark on the host until the change is in effect. It also takes one
round trip, where each `template` takes five.
"""

import grp
import hashlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

DOCUMENTATION = """
module: trainyard_settings
short_description: Write files, and restart or run what depends on them
description: A change is put into effect by this run, or by the next one if this one is interrupted.
author: trainyard
options:
  name:
    description: Names the mark in C(/var/lib/trainyard/pending), which other tasks may set too.
    type: str
    required: true
  files:
    description: >-
      Each has a C(path) and C(content), and may have a C(group) or be C(executable). Missing folders are made.
    type: list
    elements: dict
    default: []
  secret:
    description: >-
      Takes the place of C(@SECRET@) in the files, which only root and their group can then read.
      It is an option of its own, since Ansible logs nested values even where they are marked C(no_log).
    type: str
  services:
    description: Units to enable and start.
    type: list
    elements: str
    default: []
  start:
    description: Whether the units are started now, or only at the next boot.
    type: bool
    default: true
  restart:
    description: Whether a change restarts the units.
    type: bool
    default: true
  command:
    description: Run after a change.
    type: list
    elements: str
  optional:
    description: Records the files and units, so that C(remove) can take them away. C(found.options) lists the names.
    type: bool
    default: false
  remove:
    description: Stops the units and deletes the files that were recorded under the name, and then runs C(command).
    type: bool
    default: false
"""

PENDING = Path("/var/lib/trainyard/pending")
OPTIONS = Path("/var/lib/trainyard/options")
IN_EFFECT = Path("/var/lib/trainyard/settings")
PLACEHOLDER = "@SECRET@"
# A comment that ends in a SHA-256 counts: it stands for another file, which the service reads when it starts.
COMMENT = re.compile(r"(?m)^[ \t]*(#( (?!.*[0-9a-f]{64}$).*)?)?(\n|\Z)")
File = dict[str, Any]
Options = dict[str, Any]


def is_secret(given: Options, file: File) -> bool:
    return given["secret"] is not None and PLACEHOLDER in file["content"]


def wanted_text(given: Options, file: File) -> str:
    return str(file["content"].replace(PLACEHOLDER, given["secret"]) if is_secret(given, file) else file["content"])


def masked(given: Options, text: str) -> str:
    return text.replace(given["secret"], PLACEHOLDER) if given["secret"] else text


def current_text(file: File) -> "str | None":
    path = Path(file["path"])
    return path.read_text(errors="replace") if path.exists() else None


def changes_meaning(given: Options, file: File) -> bool:
    """A new comment is written to the host, and restarts nothing."""
    current = current_text(file)
    return current is None or COMMENT.sub("", current) != COMMENT.sub("", wanted_text(given, file))


def difference(given: Options, file: File) -> dict[str, str]:
    before = current_text(file) or ""
    if before and is_secret(given, file) and given["secret"] not in before:
        before = "(not shown: it has another secret)\n"
    texts = {"before": masked(given, before), "after": masked(given, file["content"])}
    return texts | {"before_header": file["path"], "after_header": file["path"]}


def wanted_mode(given: Options, file: File) -> int:
    return 0o640 if is_secret(given, file) else 0o755 if file["executable"] else 0o644


def group_id(file: File) -> "int | None":
    """Returns None for a group that the host lacks. In check mode, its package may not be installed yet."""
    try:
        return grp.getgrnam(file["group"]).gr_gid
    except KeyError:
        return None


def has_permissions(given: Options, file: File) -> bool:
    found = Path(file["path"]).stat()
    return (found.st_mode & 0o7777, found.st_gid) == (wanted_mode(given, file), group_id(file))


def set_permissions(given: Options, file: File, path: str) -> None:
    if (group := group_id(file)) is None:
        raise OSError(f"{file['path']} is to belong to the group {file['group']}, which the host lacks.")
    os.chown(path, -1, group)
    Path(path).chmod(wanted_mode(given, file))


def write(given: Options, file: File) -> None:
    path = Path(file["path"])
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            folder.chmod(0o755)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".trainyard-", delete=False) as unfinished:
        unfinished.write(wanted_text(given, file))
    set_permissions(given, file, unfinished.name)
    Path(unfinished.name).replace(path)


def attempt(command: list[str], with_errors: bool = True) -> tuple[int, str]:
    """Returns a command's status and output. That goes to a file, since a daemon might hold a pipe open for ever."""
    with tempfile.TemporaryFile() as output:
        errors = subprocess.STDOUT if with_errors else subprocess.DEVNULL
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        output.seek(0)
        return status, output.read().decode(errors="replace").strip()


def execute(command: list[str]) -> None:
    status, output = attempt(command)
    if status != 0:
        raise OSError(f"`{' '.join(command)}` failed: {output}")


def units_not(given: Options, verb: str, state: str) -> list[str]:
    return [unit for unit in given["services"] if attempt(["systemctl", verb, unit], with_errors=False)[1] != state]


def commands_due(given: Options, is_pending: bool) -> list[list[str]]:
    due = [["systemctl", "daemon-reload"]] if is_pending and given["services"] else []
    if disabled := units_not(given, "is-enabled", "enabled"):
        due.append(["systemctl", "enable", "--no-reload", *disabled])
    if given["start"] and given["services"] and given["restart"] and is_pending:
        due.append(["systemctl", "restart", *given["services"]])
    elif given["start"] and (stopped := units_not(given, "is-active", "active")):
        due.append(["systemctl", "start", *stopped])
    return due + ([given["command"]] if is_pending and given["command"] else [])


def remove(given: Options, record: Path, only_checks: bool) -> bool:
    if only_checks or not record.exists():
        return record.exists()
    recorded = json.loads(record.read_text())
    for unit in recorded["units"]:  # an interrupted removal may have deleted it
        attempt(["systemctl", "disable", "--now", unit])
    for path in recorded["files"]:
        Path(path).unlink(missing_ok=True)
    execute(["systemctl", "daemon-reload"])
    if given["command"]:
        execute(given["command"])
    record.unlink()
    return True


def record_in_effect(given: Options) -> None:
    """Describes what the task has left, so that the facts can check all tasks' files and units in one round trip."""

    def state(file: File) -> list[object]:
        return [hashlib.sha256(wanted_text(given, file).encode()).hexdigest(), wanted_mode(given, file), file["group"]]

    files = {file["path"]: state(file) for file in given["files"]}
    wanted = ["UnitFileState=enabled", *["ActiveState=active"] * given["start"]]
    record = {"digest": given["digest"], "files": files, "units": dict.fromkeys(given["services"], wanted)}
    IN_EFFECT.mkdir(mode=0o700, parents=True, exist_ok=True)
    (unfinished := IN_EFFECT / f"{given['name']}.unfinished").write_text(json.dumps(record))
    unfinished.replace(IN_EFFECT / f"{given['name']}.json")


def apply(given: Options, record: Path, only_checks: bool) -> dict[str, object]:
    files, mark = given["files"], PENDING / given["name"]
    stale = [file for file in files if current_text(file) != wanted_text(given, file)]
    misowned = [file for file in files if file not in stale and not has_permissions(given, file)]
    is_pending = any(changes_meaning(given, file) for file in stale)
    commands = commands_due(given, is_pending or mark.exists())
    result = {"changed": bool(stale or misowned or commands), "diff": [difference(given, file) for file in stale]}
    if only_checks:
        return result

    if is_pending:
        PENDING.mkdir(parents=True, exist_ok=True)
        mark.touch()
    if given["optional"]:
        OPTIONS.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps({"files": [file["path"] for file in files], "units": given["services"]}))
    for file in misowned:
        set_permissions(given, file, file["path"])
    for file in stale:
        write(given, file)
    for command in commands:
        execute(command)
    mark.unlink(missing_ok=True)
    if given["digest"]:
        record_in_effect(given)
    return result


def outcome(given: Options, only_checks: bool) -> dict[str, object]:
    """Does the task, and returns its result for Ansible."""
    record = OPTIONS / f"{given['name']}.json"
    try:
        return {"changed": remove(given, record, only_checks)} if given["remove"] else apply(given, record, only_checks)
    except OSError as error:
        return {"failed": True, "msg": masked(given, str(error))}
