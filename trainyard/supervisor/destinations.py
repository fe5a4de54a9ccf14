"""The two places to which a pod copies the files that it keeps: a folder on a volume, and the controller's store."""

import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import IO, Protocol

from trainyard.launcher.written import UNFINISHED, files_below

# The controller may be starting again.
_STORE_PATIENCE_SECONDS = 120


class Destination(Protocol):
    def times(self) -> dict[str, int]:
        """Returns the files that it has, with the nanosecond at which each was last written."""

    def read(self, name: str, target: IO[bytes]) -> None: ...

    def write(self, name: str, source: IO[bytes]) -> None: ...

    def remove(self, name: str) -> None: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def times(self) -> dict[str, int]:
        return {name: facts.st_mtime_ns for name, facts in files_below(self._path)}

    def read(self, name: str, target: IO[bytes]) -> None:
        with (self._path / name).open("rb") as source:
            shutil.copyfileobj(source, target)

    def write(self, name: str, source: IO[bytes]) -> None:
        (file := self._path / name).parent.mkdir(parents=True, exist_ok=True)
        with (unfinished := file.with_name(UNFINISHED + os.urandom(8).hex())).open("wb") as target:
            shutil.copyfileobj(source, target)
        unfinished.replace(file)

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)


class RefusedError(OSError):
    """The store has answered, and will not take the file."""


class Store:
    def __init__(self, url: str) -> None:
        self._host, _, self._path = url.removeprefix("http://").partition("/")

    def times(self) -> dict[str, int]:
        parts: list[bytes] = []
        self._ask("GET", "", parts.append, parts.clear)
        return {name: each["time"] for name, each in json.loads(b"".join(parts)).items()}

    def read(self, name: str, target: IO[bytes]) -> None:
        self._ask("GET", name, target.write, lambda: target.truncate(target.seek(0)))

    def write(self, name: str, source: IO[bytes]) -> None:
        self._ask("PUT", name, len, lambda: source.seek(0), source)

    def remove(self, name: str) -> None:
        self._ask("DELETE", name, len, lambda: None)

    def _ask(
        self,
        method: str,
        name: str,
        take: Callable[[bytes], object],
        rewind: Callable[[], object],
        body: IO[bytes] | None = None,
    ) -> None:
        # Slow to import, and needed only on a cluster with no volume.
        from http.client import HTTPConnection, HTTPException
        from urllib.parse import quote

        deadline = time.monotonic() + _STORE_PATIENCE_SECONDS
        while True:
            rewind()
            try:
                with closing(HTTPConnection(self._host, timeout=60)) as connection:
                    facts = body and os.fstat(body.fileno())
                    headers = {"Content-Length": facts.st_size, "Written": facts.st_mtime_ns} if facts else {}
                    connection.request(method, f"/{self._path}?name={quote(os.fsencode(name))}", None, headers)
                    if (
                        body
                        and facts
                        and facts.st_size
                        and connection.sock.sendfile(body, 0, facts.st_size) < facts.st_size
                    ):
                        raise ConnectionError(f"{name} became shorter while it was sent")
                    if (answer := connection.getresponse()).status != 200:
                        raise RefusedError(answer.read().decode(errors="replace"))
                    while chunk := answer.read(2**20):
                        take(chunk)
                    if not answer.length:
                        return
            except RefusedError:
                raise
            except (OSError, HTTPException) as error:
                if time.monotonic() > deadline:
                    raise OSError(f"the controller's store does not answer: {error}") from None
            time.sleep(1)
