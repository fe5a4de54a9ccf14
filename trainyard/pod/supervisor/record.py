"""Keeps a pod's log and results on the volume, beside the run's files, where they outlive the `Run` object."""

import os
import threading
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

from trainyard.pod.api import Try
from trainyard.pod.supervisor.syncing import sync_file_systems
from trainyard.pod.volumes.written import LOGS, RESULTS, UNFINISHED

MOST_LOG_BYTES = 2**30
# HDFS stores a file anew for each append, so a long log is cut into several.
_PART_BYTES = 16 * 2**20
_RESULT = b"trainyard-result"


class Record:
    """Takes lines without ever waiting for the volume: they lie in a file on the pod's disk until `flush`."""

    def __init__(self, kept: Path, spool: Path, facts: Try) -> None:
        self._kept, self._facts = kept, facts
        self._name = f"{facts.get('name')}.{facts.get('role')}-{os.environ.get('TRAINYARD_POD') or 0}"
        self._spool, self._lock = spool.open("w+b", buffering=0), threading.Lock()
        self._taken = self._copied = self._offset = 0
        self._results = deque[bytes](maxlen=1000)

    def add(self, lines: bytes) -> None:
        """Takes whole lines."""
        if _RESULT in lines:
            self._results.extend(line for line in lines.split(b"\n") if _RESULT in line)
        with self._lock, suppress(OSError):
            if self._taken < MOST_LOG_BYTES:
                self._taken += len(lines)
                mark = b"trainyard: lines are missing after this one, since the log is too long.\n"
                self._spool.write(lines + mark * (self._taken >= MOST_LOG_BYTES))

    def flush(self) -> None:
        """Copies the lines to the volume. What fails is tried again with the next call."""
        with suppress(OSError):
            while data := os.pread(self._spool.fileno(), _PART_BYTES, self._offset):
                (self._kept / LOGS).mkdir(exist_ok=True)
                with (self._kept / LOGS / f"{self._name}.{self._copied // _PART_BYTES:02}.log").open("ab") as part:
                    part.write(data)
                self._offset += len(data)
                self._copied += len(data)
            with self._lock:
                if self._offset == self._spool.tell():
                    self._offset = self._spool.truncate(self._spool.seek(0))

    def finish(self) -> None:
        """Waits until the kept files are on disk, and then records that this pod has succeeded."""
        sync_file_systems([self._kept])
        with suppress(OSError):
            if self._facts.get("required"):
                (self._kept / RESULTS).mkdir(exist_ok=True)
                (unfinished := self._kept / RESULTS / f"{UNFINISHED}{self._name}").write_bytes(
                    b"".join(line + b"\n" for line in self._results)
                )
                unfinished.replace(unfinished.with_name(self._name))

    def earlier_results(self) -> bytes | None:
        """Returns this pod's results if a try has already succeeded in all its pods, which the cluster has forgotten.

        A try that the controller has failed does not count. The number of retries is then higher than that try's.
        """
        with suppress(OSError, ValueError):
            tries = Counter(file.name.partition(".")[0] for file in (self._kept / RESULTS).glob("[0-9]*"))
            for name, count in tries.items():
                if count == self._facts.get("required") and _retries(name) >= _retries(self._facts["name"]):
                    return (self._kept / RESULTS / f"{name}.{self._name.partition('.')[2]}").read_bytes()
        return None


def _retries(try_name: str) -> int:
    return int(try_name.partition("-")[0])
