"""The snapshot of a run's `code:` folder."""

import functools
import gzip
import hashlib
import io
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainyard.spec.derive.code_files import reading, select_files


@dataclass(frozen=True)
class Snapshot:
    digest: str
    """A hash of the uncompressed archive, since compression differs between machines."""
    packed: bytes


class _Hashing(io.RawIOBase):
    """Hashes what is written to it, and may pass it on."""

    def __init__(self, onward: gzip.GzipFile | None) -> None:
        self.hash, self.onward = hashlib.sha256(), onward

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return self.onward.write(data) if self.onward else len(data)


def files_to_ship(folder: Path, named: tuple[str, ...] = ()) -> list[Path]:
    """Returns the files to ship, relative to the folder. `named` are the patterns of `ship`."""
    return select_files(folder, named).files


@functools.cache
def code_digest(folder: Path, named: tuple[str, ...] = ()) -> str:
    """Returns the digest that `snapshot` would give, without compressing anything."""
    return _archive(folder, named, None)


@functools.lru_cache(maxsize=2)
def snapshot(folder: Path, named: tuple[str, ...] = ()) -> Snapshot:
    """Returns the files to ship as a reproducible tar.gz archive, with their digest."""
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=3, mtime=0) as packing:
        digest = _archive(folder, named, packing)
    return Snapshot(digest, buffer.getvalue())


def _archive(folder: Path, named: tuple[str, ...], packing: gzip.GzipFile | None) -> str:
    stream = _Hashing(packing)
    with reading(), tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT) as archive:
        for file in files_to_ship(folder, named):
            _add(archive, folder / file, folder)
    return stream.hash.hexdigest()[:12]


def _add(archive: tarfile.TarFile, file: Path, folder: Path) -> None:
    entry = tarfile.TarInfo(str(file.relative_to(folder)))
    if file.is_symlink():  # kept as a link, so that it carries no file from outside the folder
        entry.type, entry.linkname = tarfile.SYMTYPE, str(file.readlink())
        archive.addfile(entry)
        return
    content = file.read_bytes()
    entry.size, entry.mode = len(content), 0o777 if file.stat().st_mode & 0o100 else 0o666
    archive.addfile(entry, io.BytesIO(content))
