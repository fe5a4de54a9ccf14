"""Serves one request of `trainyard data` over its standard streams, in a pod that mounts the volume."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from trainyard.pod.volumes.transfer import Link, TransferError, entries_below, hashed, receive, send, send_entries
from trainyard.pod.volumes.written import OUTPUT, RESOLVED, files_below, merged, written_files


def _list(path: Path, link: Link, request: dict[str, Any]) -> None:
    folder = path if path.is_dir() else path.parent
    if not path.is_dir():
        names = [path.name]
    else:
        names = (
            [name for name, _ in entries_below(path)]
            if request["recursive"]
            else sorted(each.name for each in path.iterdir())
        )
    for name in names:
        file = folder / name
        size = file.stat().st_size if file.is_file() else None
        digest = hashed(file, size).hexdigest() if request["checksums"] and size is not None else None
        link.send_message(name=name + "/" * file.is_dir(), size=size, sha256=digest)
    link.send_message()


def _remove(path: Path, top: Path, link: Link) -> None:
    for each in list(top.iterdir()) if path == top else [path]:
        if each.is_dir() and not each.is_symlink():
            shutil.rmtree(each)
        else:
            each.unlink()
    link.send_message()


def _send_run(top: Path, link: Link, request: dict[str, Any]) -> None:
    names = [each.name for key in ("kept", "output") for each in (top / request[key]).glob(request["attempt"])]
    kept, output = (top / request[key] / max(names, default="none") for key in ("kept", "output"))
    outputs = {name: folder / name for folder in (kept / OUTPUT, output) for name, _ in files_below(folder)}
    resolved = {RESOLVED: kept / RESOLVED} if (kept / RESOLVED).exists() else {}
    if not (files := merged(written_files(kept), resolved | outputs, request["only"])):
        raise TransferError(f"The run has written {'nothing' if request['only'] == '.' else 'no ' + request['only']}.")
    folders = {str(parent): None for name in files for parent in Path(name).parents[-2::-1]}
    send_entries(
        folders | {name: file.stat().st_size for name, file in files.items()}, files, link, request["overwrite"]
    )


def serve(top: Path, link: Link) -> None:
    """Reads one request from the link and carries it out on the volume at `top`. Errors are sent back."""
    request = link.receive_message()
    path, verb = top / request["path"], request["verb"]
    try:
        if verb == "put":
            receive(path, link)
        elif verb == "get-run":
            _send_run(top, link, request)
        elif not (path.exists() or path.is_symlink()):
            raise TransferError(f"The volume has no {request['path']}.")
        elif verb == "get":
            send(path, link, request["overwrite"])
        elif verb == "ls":
            _list(path, link, request)
        else:
            _remove(path, top, link)
    except (OSError, TransferError) as error:
        link.send_message(error=str(error).replace(f"{top}/", ""))


if __name__ == "__main__":
    os.umask(0o002 if os.getuid() else 0)  # with no owner, any image's user may need to write there
    serve(Path(sys.argv[1]), Link(sys.stdin.buffer, sys.stdout.buffer))
