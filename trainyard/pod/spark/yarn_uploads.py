"""Files for an application. Each is put into HDFS once, under the hash of its contents."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

OWN_FOLDER = ".trainyard"


class Uploads:
    """Puts files on an HDFS volume. `top` is where the volume is mounted, and `url` is Hadoop's URL for it."""

    def __init__(self, top: Path, url: str) -> None:
        self.top, self.url = top, url

    def url_of(self, path: Path) -> str | None:
        """Returns Hadoop's URL for a path, or None if the path is not on the volume."""
        return f"{self.url}/{path.relative_to(self.top)}" if self.top in path.parents else None

    def file(self, name: str) -> str:
        """Returns a file's URL, with any `#alias`. Uploads the file unless it is a URL or on the volume already."""
        if re.match(r"\w+:/", name):
            return name
        path, mark, alias = name.partition("#")
        file = Path(path).resolve()
        if not file.is_file():
            print(f"There is no file {file}. Ship it with `code`, or put it on a volume of the run.")
            sys.exit(os.EX_NOINPUT)
        url = self.url_of(file) or self._upload_once([file], file.name, lambda target: shutil.copyfile(file, target))
        return url + mark + alias

    def archive(self, files: list[Path], name: str) -> str:
        """Uploads the files as one zip archive, and returns its URL."""

        def write(target: Path) -> None:
            with zipfile.ZipFile(target, "w") as archive:
                for file in files:
                    archive.write(file, file.name)

        return self._upload_once(files, name, write)

    def _upload_once(self, files: list[Path], name: str, write: Callable[[Path], object]) -> str:
        digest = hashlib.sha256()
        for file in files:
            digest.update(f"{file.name} {file.stat().st_size}".encode())
            with file.open("rb") as stream:
                for block in iter(lambda: stream.read(2**20), b""):
                    digest.update(block)
        target = self.top / OWN_FOLDER / "files" / digest.hexdigest()[:32] / name
        if not target.exists():
            print(f"uploading {name}")
            target.parent.mkdir(parents=True, exist_ok=True)
            unfinished = target.with_name(f".{os.urandom(8).hex()}")
            write(unfinished)
            # YARN refuses a file whose time has changed since another run submitted it.
            (unfinished.unlink if target.exists() else lambda: unfinished.rename(target))()
        return str(self.url_of(target))
