"""Asks the NameNode about files in its own protocol, which costs it a fraction of a request through WebHDFS.

This is only a short cut: after any trouble the caller uses WebHDFS, which waits, fails over and names the error.
The messages are in Hadoop's RpcHeader.proto, ClientNamenodeProtocol.proto and hdfs.proto.
"""

import errno
import http.client
import os
import queue
import struct
import time
from contextlib import suppress
from typing import Any

from hdfs_wire import (  # type: ignore[import-not-found]
    TROUBLES,
    Address,
    Connection,
    delimited,
    fields,
    message,
    repeated,
)
from webhdfs import RefusalError, WebHdfs  # type: ignore[import-not-found]

_GREETING = b"hrpc\x09\x00\x00"  # version 9, with no authentication
_PROTOCOL = b"org.apache.hadoop.hdfs.protocol.ClientProtocol"
_PROTOBUF, _WHOLE, _SUCCESS, _ERROR, _DIRECTORY = 2, 0, 0, 1, 1
# Ids of calls, zigzag-encoded. A connection carries one call at a time, and a call that only reads may repeat an id.
_CONTEXT_CALL, _READING_CALL = 5, 0
_CLIENT = os.urandom(16)
_PAUSED_SECONDS = 60


class NameNode:
    def __init__(self, hdfs: WebHdfs) -> None:
        self._hdfs, self._paused_until = hdfs, dict[str, float]()
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()

    def status(self, path: str) -> "dict[str, Any]":
        """Returns what the mount needs of WebHDFS's `FileStatus`."""
        if (answer := self._ask(b"getFileInfo", message(path.encode()))) is None:
            return dict(self._hdfs.ask("GET", path, "GETFILESTATUS")["FileStatus"])
        if not answer:
            raise RefusalError(errno.ENOENT, f"File does not exist: {path}")
        found = fields(answer)
        kind = "DIRECTORY" if found[1] == _DIRECTORY else "FILE"
        marks = {"encBit": 15 in found, "ecBit": 17 in found}
        return {"type": kind, "length": found[3], "modificationTime": found[7], "fileId": found[13]} | marks

    def only_block(self, path: str, size: int) -> "tuple[bytes, list[Address]] | None":
        """Returns the block of a finished file that has just one, and its DataNodes.

        The status could bring the block along, but only this call checks that the user may read the file.
        """
        answer = self._ask(b"getBlockLocations", message(path.encode(), 0, size))
        if not answer or fields(answer)[3] or len(blocks := repeated(answer, 2)) != 1:
            return None
        nodes = (fields(fields(each)[1]) for each in repeated(blocks[0], 3))
        return fields(blocks[0])[1], [(each[1].decode(), each[4]) for each in nodes]

    def _ask(self, method: bytes, request: bytes) -> "bytes | None":
        """Returns the answer's only field, which is empty if it has none, or None after any trouble."""
        if not (connection := self._connection()):
            return None
        try:
            _send(connection, _READING_CALL, message(method, _PROTOCOL, 1), request)
            connection.take(4)
            if (header := fields(connection.take_delimited()))[2] == _SUCCESS:
                answer: bytes | None = fields(connection.take_delimited()).get(1, b"")
            elif header[4].endswith((b"AccessControlException", b"FileNotFoundException")) and header[2] == _ERROR:
                answer = None  # that is about this path alone
            else:
                raise ValueError("The NameNode refuses.")
        except TROUBLES:
            connection.close()
            self._pause(connection.address[0])
            return None
        self._idle.put(connection)
        return answer

    def _connection(self) -> "Connection | None":
        if time.monotonic() < self._paused_until.get(host := self._hdfs.host, 0):
            return None
        with suppress(queue.Empty):
            return self._idle.get_nowait()
        try:
            connection = Connection(self._hdfs.rpc_address())
            connection.socket.sendall(_GREETING)
            _send(connection, _CONTEXT_CALL, message(None, message(self._hdfs.user.encode()), _PROTOCOL))
        except (*TROUBLES, http.client.HTTPException):
            self._pause(host)
            return None
        return connection

    def _pause(self, host: str) -> None:
        """Leaves that NameNode to WebHDFS for a while. Another that takes over is asked at once."""
        self._paused_until[host] = time.monotonic() + _PAUSED_SECONDS
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()


def _send(connection: Connection, call: int, *messages: bytes) -> None:
    data = delimited(message(_PROTOBUF, _WHOLE, call, _CLIENT), *messages)
    connection.socket.sendall(struct.pack(">I", len(data)) + data)
