"""The snapshot of a run's `code:` folder."""

import functools
import gzip
import hashlib
import io
import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from trainyard.errors import TrainyardError

# It travels in a ConfigMap, which holds 1 MiB.
MOST_PACKED_BYTES = 900 * 1024
_MOST_UNPACKED_BYTES = 50 * MOST_PACKED_BYTES
# Whatever a .gitignore says. The last two hold credentials and Pulumi's state.
_NEVER_SHIPPED = (".git", "__pycache__", ".venv", ".trainyard", ".pulumi")

_Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


@dataclass(frozen=True)
class Snapshot:
    digest: str
    """Of the files, not of their compression, which differs between machines."""
    packed: bytes


@functools.cache
def snapshot(folder: Path) -> Snapshot:
    folder = folder.resolve()
    buffer = io.BytesIO()
    try:
        files = list(_files(folder, _rules_above(folder)))
        if sum(file.lstat().st_size for file in files) > _MOST_UNPACKED_BYTES:
            raise _too_large(folder, files)
        with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for file in files:
                _add(archive, file, folder)
    except OSError as error:
        raise TrainyardError(f"{error.filename} cannot be read: {error.strerror}.") from None
    packed = gzip.compress(buffer.getvalue(), compresslevel=6, mtime=0)
    if len(packed) > MOST_PACKED_BYTES:
        raise _too_large(folder, files)
    return Snapshot(hashlib.sha256(buffer.getvalue()).hexdigest()[:12], packed)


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


def _too_large(folder: Path, files: list[Path]) -> TrainyardError:
    largest = max(files, key=lambda file: file.lstat().st_size)
    return TrainyardError(
        f"{folder} is over {MOST_PACKED_BYTES // 1024} KiB when compressed. Its largest file is "
        f"{largest.relative_to(folder)}. List data in a .gitignore, and keep it on a volume."
    )
