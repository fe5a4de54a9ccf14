"""Writing and hashing files."""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

from trainyard.common.errors import TrainyardError


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, and never lets it be readable by another user."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:  # so that a failure leaves no copy
            (file := Path(folder, "new")).touch(0o600)
            file.write_text(text, encoding="utf-8")
            file.replace(path)
    except OSError as error:
        raise TrainyardError(f"Cannot write {path}: {error.strerror}.") from None


def replace_link(link: Path, target: Path) -> None:
    """Makes `link` a symbolic link to `target`, replacing any file or link that is there."""
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def files_in(path: Path) -> list[Path]:
    """Returns the file itself, or the files below a folder in a fixed order, without Python's byte code."""
    if path.is_file():
        return [path]
    return sorted(file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts)


def sha256_of(file: Path) -> str:
    """Returns the SHA-256 of the file's contents, in hexadecimal."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_of(value: object) -> str:
    """Returns a hash of JSON data that does not depend on key order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def digest_of_files(paths: Iterable[Path]) -> str:
    """Returns a hash of the files' names and contents that does not depend on where the paths are."""
    return digest_of(
        [
            (str(file.relative_to(path.parent)), hashlib.sha256(file.read_bytes()).hexdigest())
            for path in paths
            for file in files_in(path)
        ]
    )
