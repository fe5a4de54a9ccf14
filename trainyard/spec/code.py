"""The snapshot of a run's `code:` folder."""

import functools
import gzip
import hashlib
import io
import itertools
import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from trainyard.errors import TrainyardError

MOST_BYTES = 200 * 2**20
MOST_FILES = 50_000
# Whatever a .gitignore says. The last two hold credentials and Pulumi's state.
_NEVER_SHIPPED = (".git", "__pycache__", ".venv", ".trainyard", ".pulumi")

_Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


@dataclass(frozen=True)
class Snapshot:
    digest: str
    """Of the files, not of their compression, which differs between machines."""
    packed: bytes


class _Hashing(io.RawIOBase):
    """Hashes what is written to it, and may pass it on."""

    def __init__(self, onward: gzip.GzipFile | None) -> None:
        self.hash, self.onward = hashlib.sha256(), onward

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return self.onward.write(data) if self.onward else len(data)


@functools.cache
def files_to_ship(folder: Path) -> list[Path]:
    """Relative to the folder."""
    if not folder.is_dir():
        raise TrainyardError(f"{folder} is not a folder. Paths are relative to the project's root.")
    folder = folder.resolve()
    advice = "List data in a .gitignore, and keep it on a volume."
    with _reading():
        files = itertools.islice(_files(folder, _rules_above(folder)), MOST_FILES + 1)
        sizes = {file.relative_to(folder): file.lstat().st_size for file in files}
    if len(sizes) > MOST_FILES:
        raise TrainyardError(f"{folder} has over {MOST_FILES:,} files. {advice}")
    if sum(sizes.values()) > MOST_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise TrainyardError(f"{folder} is over {MOST_BYTES >> 20} MiB. Its largest file is {largest}. {advice}")
    return list(sizes)


@functools.cache
def code_digest(folder: Path) -> str:
    return _archive(folder, None)


@functools.lru_cache(maxsize=2)
def snapshot(folder: Path) -> Snapshot:
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=3, mtime=0) as packing:
        digest = _archive(folder, packing)
    return Snapshot(digest, buffer.getvalue())


def _archive(folder: Path, packing: gzip.GzipFile | None) -> str:
    stream = _Hashing(packing)
    with _reading(), tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT) as archive:
        for file in files_to_ship(folder):
            _add(archive, folder / file, folder)
    return stream.hash.hexdigest()[:12]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TrainyardError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _add(archive: tarfile.TarFile, file: Path, folder: Path) -> None:
    entry = tarfile.TarInfo(str(file.relative_to(folder)))
    if file.is_symlink():  # kept as a link, so that it carries no file from outside the folder
        entry.type, entry.linkname = tarfile.SYMTYPE, str(file.readlink())
        archive.addfile(entry)
        return
    content = file.read_bytes()
    entry.size, entry.mode = len(content), 0o777 if file.stat().st_mode & 0o100 else 0o666
    archive.addfile(entry, io.BytesIO(content))


def _rules_of(folder: Path) -> _Rules:
    file = folder / ".gitignore"
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if file.is_file() else []
    return ((folder, GitIgnoreSpec.from_lines(lines)),) if lines else ()


def _rules_above(folder: Path) -> _Rules:
    """Those of the repository that holds the folder, unless they leave out the folder itself."""
    top = next((at for at in (folder, *folder.parents) if (at / ".git").exists()), folder)
    rules = tuple(rule for at in reversed(folder.parents) if at.is_relative_to(top) for rule in _rules_of(at))
    return () if _is_ignored(folder, rules) else rules


def _is_ignored(path: Path, rules: _Rules) -> bool:
    suffix = "/" if path.is_dir() and not path.is_symlink() else ""
    verdicts = (spec.check_file(f"{path.relative_to(base)}{suffix}").include for base, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _files(folder: Path, rules: _Rules) -> Iterator[Path]:
    rules += _rules_of(folder)
    for path in sorted(folder.iterdir(), key=os.fsencode):
        if path.name in _NEVER_SHIPPED or _is_ignored(path, rules):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield from _files(path, rules)
