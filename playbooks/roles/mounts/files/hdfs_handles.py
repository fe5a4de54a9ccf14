"""The open files of the HDFS mount: one that is read from HDFS, and one that is being written on this host's disk."""

import errno
import http.client
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import fusepy
from hdfs_blocks import DataNodes  # type: ignore[import-not-found]
from hdfs_namenode import NameNode  # type: ignore[import-not-found]
from webhdfs import WebHdfs  # type: ignore[import-not-found]

SPOOL = Path("/var/lib/trainyard/volumes/.spool")
_MOST_SKIPPED = 2**20
_SMALL_BYTES = 2**20
_TRIES = 20
_datanodes = DataNodes()


class Reader:
    """By the file's id, so that it never goes on in another that has taken the name."""

    def __init__(self, hdfs: WebHdfs, namenode: NameNode, status: "dict[str, Any]") -> None:
        self.hdfs, self.path, self.size = hdfs, f"/.reserved/.inodes/{status['fileId']}", status["length"]
        self.namenode, self.lock, self.position = namenode, threading.Lock(), 0
        self.stream: http.client.HTTPResponse | None = None
        # A DataNode holds an encrypted file as it is, and only pieces of an erasure-coded one.
        self.is_direct = self.size <= _SMALL_BYTES and not (status.get("encBit") or status.get("ecBit"))
        self.block: tuple[bytes, list[tuple[str, int]]] | None = None

    def read(self, size: int, offset: int) -> bytes:
        if (size := min(size, self.size - offset)) <= 0:
            return b""
        with self.lock:
            if self.is_direct and _datanodes.are_worth_asking and (data := self._read_directly(size, offset)):
                return data
            self.is_direct = False
            for _ in range(_TRIES):
                if self.stream is None or not 0 <= offset - self.position <= _MOST_SKIPPED:
                    self.close()
                    self.stream, self.position = self.hdfs.stream(self.path, offset), offset
                with suppress(OSError, http.client.HTTPException):
                    data = self.stream.read(offset - self.position + size)[offset - self.position :]
                    if len(data) == size:
                        self.position = offset + size
                        return data
                self.close()
        raise fusepy.FuseOSError(errno.EIO)

    def _read_directly(self, size: int, offset: int) -> "bytes | None":
        self.block = self.block or self.namenode.only_block(self.path, self.size)
        data: bytes | None = _datanodes.read(*self.block, size, offset) if self.block else None
        return data

    def close(self) -> None:
        if self.stream:
            self.stream.close()
        self.stream = None


class Draft:
    def __init__(self, path: str) -> None:
        self.path, self.users, self.is_saved, self.lock = path, 0, False, threading.Lock()
        self.file_id: int | None = None
        """That of the file in HDFS which this one may replace."""
        self.file = tempfile.TemporaryFile(dir=SPOOL, buffering=0)  # noqa: SIM115 (closed with its last handle)

    def read(self, size: int, offset: int) -> bytes:
        return os.pread(self.file.fileno(), size, offset)

    def save(self, hdfs: WebHdfs) -> None:
        with self.lock:
            if not self.is_saved:
                self.file_id = hdfs.upload(self.path, self.file, self.file_id)
                self.is_saved = True
