"""Reads from a DataNode in HDFS's own protocol, on connections that stay open.

For each request through WebHDFS, a DataNode starts a whole HDFS client, which takes far longer than sending a small
file. This is only a short cut: after any trouble the caller uses WebHDFS, which waits, and reports a corrupt copy.
The messages are in Hadoop's datatransfer.proto.
"""

import struct
import threading
import time
from contextlib import suppress

from crc32c import crc32c
from hdfs_wire import TROUBLES, Address, Connection, delimited, fields, message  # type: ignore[import-not-found]

_VERSION, _READ_BLOCK = 28, 81
_SUCCESS, _CHECKSUM_OK = 0, 6
_CRC32C = 2
_AVOIDED_SECONDS = 60
_MOST_IDLE = 32


class DataNodes:
    """Holds the idle connections, and remembers which DataNodes have failed."""

    def __init__(self) -> None:
        self._idle, self._lock = list[Connection](), threading.Lock()
        self._avoided_until: dict[Address, float] = {}
        self._paused_until = 0.0

    @property
    def are_worth_asking(self) -> bool:
        """False for a while after no DataNode gave a block. Behind a firewall, each would cost a timeout in turn."""
        return time.monotonic() > self._paused_until

    def read(self, block: bytes, addresses: "list[Address]", size: int, offset: int) -> "bytes | None":
        """Returns a part of a block, with its checksums verified, or None if no DataNode gives it."""
        for address in addresses:
            if time.monotonic() < self._avoided_until.get(address, 0):
                continue
            with suppress(*TROUBLES):
                return self._read_from(address, block, size, offset)
            self._avoided_until[address] = time.monotonic() + _AVOIDED_SECONDS
        self._paused_until = time.monotonic() + _AVOIDED_SECONDS
        return None

    def _read_from(self, address: Address, block: bytes, size: int, offset: int) -> bytes:
        with self._lock:
            if idle := next((each for each in reversed(self._idle) if each.address == address), None):
                self._idle.remove(idle)
        if idle:
            with suppress(ConnectionError):  # a DataNode closes a connection after four idle seconds
                return self._read_on(idle, block, size, offset)
        return self._read_on(Connection(address), block, size, offset)

    def _read_on(self, connection: Connection, block: bytes, size: int, offset: int) -> bytes:
        try:
            data = _read(connection, block, size, offset)
        except BaseException:
            connection.close()
            raise
        with self._lock:
            self._idle.append(connection)
            if len(self._idle) > _MOST_IDLE:
                self._idle.pop(0).close()
        return data


def _read(connection: Connection, block: bytes, size: int, offset: int) -> bytes:
    header = message(message(block), b"trainyard")
    connection.socket.sendall(struct.pack(">HB", _VERSION, _READ_BLOCK) + delimited(message(header, offset, size)))
    answer = fields(connection.take_delimited())
    if answer[1] != _SUCCESS:
        raise ValueError("The DataNode refuses.")
    reading = fields(answer[4])
    checksum, start = fields(reading[1]), reading[2]  # it starts where the offset's chunk does
    if checksum[1] != _CRC32C or not checksum[2] or start > offset:
        raise ValueError("The DataNode sends the block in another way.")
    data = b"".join(iter(lambda: _packet(connection, checksum[2]), b""))[offset - start :][:size]
    if len(data) != size:
        raise ValueError("The block is too short.")
    connection.socket.sendall(delimited(message(_CHECKSUM_OK)))
    return data


def _packet(connection: Connection, chunk: int) -> bytes:
    """Returns the next packet's data. The last packet has none."""
    length, header_length = struct.unpack(">IH", connection.take(6))
    size = int.from_bytes(fields(connection.take(header_length))[4], "little")
    sums = connection.take(length - 4 - size)
    data: bytes = connection.take(size)
    found = [crc32c(data[at : at + chunk]) for at in range(0, size, chunk)]
    if struct.pack(f">{len(found)}I", *found) != sums:
        raise ValueError("The block is corrupt.")
    return data
