"""Caches data on a host's disk. The least recently used copies are evicted, but never one that a pod is using."""

import fcntl
import hashlib
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trainyard.pod.volumes.splitting import Piece, ShardError, write_piece

# The share of the disk that stays free. With less, the kubelet evicts pods.
_FREE_SHARE = 0.16
_LEASE_SECONDS = 120
_THREADS = 8


def _is_held(lease: Path) -> bool:
    try:
        with lease.open() as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _in_use(leases: Path) -> set[str]:
    keys: set[str] = set()
    for lease in leases.iterdir():
        if _is_held(lease):
            keys.update(lease.read_text().split())
        elif (
            lease.stat().st_size or lease.stat().st_mtime < time.time() - _LEASE_SECONDS
        ):  # a new, empty lease is about to be locked
            lease.unlink()
    return keys


def _make_room(folder: Path, kept: set[str], wanted: int, limit: int) -> int:
    """Evicts unused copies until `wanted` bytes fit, if it can. Returns how many bytes may be added."""
    found = sorted((entry.stat().st_mtime, entry.name, entry.stat().st_size) for entry in os.scandir(folder))
    disk, taken = shutil.disk_usage(folder), sum(size for *_, size in found)
    room = min(limit - taken, int(disk.free - disk.total * _FREE_SHARE))
    for _, key, size in found:
        if key not in kept and (room < wanted or "." in key):  # a name with a dot is an unfinished copy
            (folder / key).unlink()
            room += size
    return room


def local_copies(root: Path, pieces: list[Piece], origin: str, top: Path, lease: str, limit: int) -> dict[Piece, Path]:
    """Copies as many pieces as fit to the host's disk, and returns the path of each piece that is there."""
    deadline, own = time.monotonic() + _LEASE_SECONDS, top / "leases" / lease
    while not _is_held(own):
        if time.monotonic() > deadline:
            raise ShardError("the container trainyard-lease does not run, so a copy could be removed while in use.")
        time.sleep(0.05)
    (folder := top / "files").mkdir(exist_ok=True)
    keys = {piece: hashlib.sha256(ascii([origin, piece]).encode()).hexdigest()[:32] for piece in pieces}

    def copy(share: list[Piece]) -> None:
        for piece in share:
            write_piece(root, piece, unfinished := folder / f"{keys[piece]}.unfinished")
            unfinished.rename(folder / keys[piece])

    with (top / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        own.write_text("\n".join(keys.values()))
        # A power cut can leave a file that has its name but not its bytes.
        sizes = {entry.name: entry.stat().st_size for entry in os.scandir(folder)}
        present = [piece for piece in pieces if sizes.get(keys[piece]) == piece.size]
        missing = [piece for piece in pieces if sizes.get(keys[piece]) != piece.size]
        room = _make_room(folder, _in_use(top / "leases"), sum(piece.size for piece in missing), limit)
        fitting = []
        for piece in missing:
            if piece.size <= room:
                fitting.append(piece)
                room -= piece.size
        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(copy, (fitting[first::_THREADS] for first in range(_THREADS))))
        for piece in present:
            os.utime(folder / keys[piece])
    left = len(missing) - len(fitting)
    print(
        f"shard: copied {len(fitting)} files to this host's disk, which had {len(present)} already."
        + (f" {left} are read in place: `copy_limit`, or the disk, has no room for them." if left else "")
    )
    return {piece: folder / keys[piece] for piece in (*present, *fitting)}
