"""Moves files between two ends of a pair of streams. `trainyard data` is one end, and a pod the other.

The sender lists its files, the receiver says what it has of them, and the sender sends the rest. A file gets its
name only when the receiver has read it back and found the sender's SHA-256.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from trainyard.pod.volumes.written import UNFINISHED

_CHUNK = 2**20


class TransferError(Exception):
    pass


@dataclass(frozen=True)
class Link:
    inward: IO[bytes]
    outward: IO[bytes]
    advance: Callable[[int], None] = lambda _: None
    """Is called with each number of bytes that were transferred, or need not be."""
    expect: Callable[[int], None] = lambda _: None
    """Is called with the total number of bytes, before the transfer starts."""

    def send_message(self, **message: Any) -> None:
        """Sends a message as one line of JSON."""
        self.outward.write(json.dumps(message).encode() + b"\n")
        self.outward.flush()

    def receive_message(self) -> dict[str, Any]:
        """Returns the next message. Raises `TransferError` if it holds an error, and EOFError if the stream ends."""
        if not (line := self.inward.readline()).endswith(b"\n"):
            raise EOFError
        message: dict[str, Any] = json.loads(line)
        if "error" in message:
            raise TransferError(message["error"])
        return message


def chunks(stream: IO[bytes], length: int) -> Iterator[bytes]:
    """Yields up to `length` bytes of the stream, in chunks."""
    while length and (chunk := stream.read(min(length, _CHUNK))):
        length -= len(chunk)
        yield chunk


def hashed(file: Path, length: int) -> "hashlib._Hash":
    """Returns a SHA-256 object that has been fed the file's first `length` bytes."""
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        for chunk in chunks(stream, length):
            digest.update(chunk)
    return digest


def entries_below(folder: Path, prefix: str = "") -> Iterator[tuple[str, int | None]]:
    """Yields the name and size of everything below a folder, following links. A folder's size is None."""
    with os.scandir(folder / prefix) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir():
            yield prefix + entry.name, None
            yield from entries_below(folder, f"{prefix}{entry.name}/")
        elif not entry.is_file():
            raise TransferError(f"{entry.path} is a broken link, or no file. Remove it.")
        elif not entry.name.startswith(UNFINISHED):
            yield prefix + entry.name, entry.stat().st_size


def send(source: Path, link: Link, overwrite: bool) -> dict[str, Any]:
    """Sends a folder's contents, or one file. Returns the counts of files, of files already present, and of bytes."""
    folder = source if source.is_dir() else source.parent
    entries: dict[str, int | None]
    entries = dict(entries_below(source)) if source.is_dir() else {source.name: source.stat().st_size}
    return send_entries(entries, {name: folder / name for name in entries}, link, overwrite)


def send_entries(entries: dict[str, int | None], files: dict[str, Path], link: Link, overwrite: bool) -> dict[str, Any]:
    """Sends what the receiver lacks of these entries, and returns the counts.

    `entries` maps each name to its size, or to None for a folder, which must come before its files. `files` maps each
    file's name to its path.
    """
    sizes = {name: size for name, size in entries.items() if size is not None}
    link.expect(sum(sizes.values()))
    link.send_message(entries=entries)
    due, begun, differing = dict(sizes), {}, []
    while "name" in (existing := link.receive_message()):
        name, length = existing["name"], existing["length"]
        digest = hashed(files[name], length) if existing["sha256"] else None
        is_same = digest and digest.hexdigest() == existing["sha256"]
        if is_same and existing["whole"]:
            link.advance(due.pop(name))
        elif is_same:
            begun[name] = length, digest
        elif existing["whole"]:
            differing.append(name)
    if differing and not overwrite:
        more = f" and {len(differing) - 1} more" if differing[1:] else ""
        raise TransferError(
            f"The other side has {differing[0]}{more}, with other contents. To replace it, add --overwrite."
        )
    counts = {"files": len(sizes), "present": len(sizes) - len(due), "bytes": 0}
    link.send_message(skipped=sum(sizes.values()) - sum(due.values()))
    for name, size in due.items():
        offset, digest = begun.get(name, (0, None))
        _send_file(files[name], name, offset, size, digest or hashlib.sha256(), link)
        counts["bytes"] += size - offset
    link.send_message(**counts)
    return link.receive_message()


def _send_file(file: Path, name: str, offset: int, size: int, digest: "hashlib._Hash", link: Link) -> None:
    with file.open("rb") as stream:
        before = os.fstat(stream.fileno())
        link.send_message(name=name, offset=offset, executable=bool(before.st_mode & 0o100))
        link.advance(stream.seek(offset))
        for chunk in chunks(stream, size - offset):
            digest.update(chunk)
            link.send_message(length=len(chunk))
            link.outward.write(chunk)
            link.advance(len(chunk))
        after = os.fstat(stream.fileno())
        if not stream.tell() == after.st_size == size or before.st_mtime_ns != after.st_mtime_ns:
            raise TransferError(f"{name} changed while it was read. Try again when it is at rest.")
    link.send_message(sha256=digest.hexdigest())


def receive(folder: Path, link: Link) -> dict[str, Any]:
    """Receives files into a folder, resuming any unfinished ones. Returns the sender's counts."""
    entries = link.receive_message()["entries"]
    link.expect(sum(size or 0 for size in entries.values()))
    for name, size in entries.items():
        if PurePosixPath(name).is_absolute() or ".." in name.split("/"):
            raise TransferError(f"{name!r} would lie outside the folder.")
        _report_existing(folder / name, name, size, link)
    link.send_message()
    link.advance(link.receive_message()["skipped"])
    for name in ("", *(name for name, size in entries.items() if size is None)):
        (folder / name).mkdir(parents=True, exist_ok=True)
    while "name" in (message := link.receive_message()):
        _receive_file(folder / message["name"], entries[message["name"]], message, link)
    link.send_message(**message)
    return message


def _unfinished(file: Path) -> Path:
    return file.with_name(UNFINISHED + hashlib.sha256(os.fsencode(file.name)).hexdigest()[:16])


def _report_existing(file: Path, name: str, size: int | None, link: Link) -> None:
    if file.exists() and file.is_dir() != (size is None):
        raise TransferError(f"{name} is a file on one side and a folder on the other. Remove one of the two.")
    for path in (file, _unfinished(file)) if size is not None else ():
        if path.exists():
            length, whole = path.stat().st_size, path == file
            may_match = length == size or (not whole and length < (size or 0))
            link.send_message(
                name=name, whole=whole, length=length, sha256=may_match and hashed(path, length).hexdigest()
            )


def _receive_file(file: Path, size: int, header: dict[str, Any], link: Link) -> None:
    with (unfinished := _unfinished(file)).open("ab" if header["offset"] else "wb") as stream:
        link.advance(header["offset"])
        while "length" in (message := link.receive_message()):
            for chunk in chunks(link.inward, message["length"]):
                link.advance(stream.write(chunk))
        stream.flush()
        os.fsync(stream.fileno())
    if hashed(unfinished, size + 1).hexdigest() != message["sha256"]:
        unfinished.unlink()
        raise TransferError(f"{header['name']} arrived with another checksum, and was thrown away. Try again.")
    if header["executable"]:
        mode = unfinished.stat().st_mode
        unfinished.chmod(mode | (mode & 0o444) >> 2)
    unfinished.replace(file)
