"""Stores the files of runs on a cluster with no shared volume, within size limits."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path

from trainyard.common.errors import TrainyardError
from trainyard.pod.api import MOST_STORED_BYTES, MOST_STORED_FILES

MOST_BYTES_IN_ALL = 10 * 2**30
# The control host's disk also holds etcd.
_LEAST_FREE_BYTES = 2 * 2**30
_ADVICE = "Give the cluster a shared volume."


class StoredFiles:
    """Keeps each attempt's files in a folder `files/UID/ATTEMPT`. Nothing is removed to make room."""

    def __init__(self, top: Path) -> None:
        self._top, self._lock = top, threading.Lock()
        self._sizes: dict[Path, dict[str, int]] = {}
        """File sizes by folder and name, including the files that are being uploaded."""

    def listing(self, folder: Path) -> dict[str, dict[str, int]]:
        """Returns the size and modification time of each file below the folder, by relative path."""
        facts = ((str(file.relative_to(folder)), file.stat()) for file in folder.rglob("*") if file.is_file())
        return {name: {"size": each.st_size, "time": each.st_mtime_ns} for name, each in facts}

    def add(self, folder: Path, name: str, size: int, written: int, chunks: Iterable[bytes]) -> None:
        """Stores a file atomically, with `written` as its time in nanoseconds. Raises if it exceeds a limit."""
        self._reserve(folder, name, size)
        try:
            with tempfile.TemporaryDirectory(dir=self._top, prefix=".") as work:
                with (unfinished := Path(work, "file")).open("wb") as file:
                    file.writelines(chunks)
                    if file.tell() != size:
                        raise TrainyardError("it did not arrive whole.")
                    file.flush()
                    os.fsync(file.fileno())
                os.utime(unfinished, ns=(written, written))
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                unfinished.replace(folder / name)
        except (OSError, TrainyardError):
            with self._lock:
                self._sizes.pop(folder, None)  # the folder's sizes are read from disk next time
            raise

    def remove(self, folder: Path, name: str) -> None:
        """Deletes a stored file, if it exists."""
        with self._lock:
            (folder / name).unlink(missing_ok=True)
            self._sizes.get(folder, {}).pop(name, None)

    def _reserve(self, folder: Path, name: str, size: int) -> None:
        with self._lock:
            self._sizes = {
                each: self._sizes.get(each) or {key: facts["size"] for key, facts in self.listing(each).items()}
                for each in self._top.glob("[!.]*/*")
            }
            own = self._sizes[folder]
            more = size - own.get(name, 0)
            if sum(own.values()) + more > MOST_STORED_BYTES or len(own.keys() | {name}) > MOST_STORED_FILES:
                limit = f"{MOST_STORED_BYTES >> 30} GiB in {MOST_STORED_FILES:,} files"
                raise TrainyardError(f"with no shared volume, the cluster keeps {limit} of each attempt. {_ADVICE}")
            total = sum(sum(sizes.values()) for sizes in self._sizes.values())
            if total + more > MOST_BYTES_IN_ALL or shutil.disk_usage(self._top).free - size < _LEAST_FREE_BYTES:
                raise TrainyardError(f"the controller's store is full. Remove runs that have ended. {_ADVICE}")
            own[name] = size
