"""What HDFS's own protocols share: protobuf messages, on a connection that stays open.

Neither Debian nor Ubuntu has a Python client for these protocols.
"""

import socket
import struct
from collections.abc import Iterator
from typing import Any

_CONNECT_SECONDS, _ANSWER_SECONDS = 1, 10
_LONGEST_PART = 2**24

Address = tuple[str, int]
TROUBLES = (OSError, ValueError, LookupError, struct.error)
"""What a server that is away, or an answer in another form, raises."""


class Connection:
    def __init__(self, address: Address) -> None:
        self.address, self.socket = address, socket.create_connection(address, _CONNECT_SECONDS)
        self.socket.settimeout(_ANSWER_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")

    def close(self) -> None:
        self.stream.close()
        self.socket.close()

    def take(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_PART or len(data := self.stream.read(size)) != size:
            raise ConnectionError("The answer has broken off.")
        return data

    def take_delimited(self) -> bytes:
        """Returns the next message, which follows its length."""
        length = self.take(1)
        while length[-1] > 0x7F and len(length) < 5:
            length += self.take(1)
        return self.take(_number_at(length, 0)[0])


def delimited(*messages: bytes) -> bytes:
    """Returns the messages, each after its length."""
    return b"".join(_varint(len(each)) + each for each in messages)


def message(*values: "int | bytes | None") -> bytes:
    """Returns a message whose fields, counted from 1, have these values."""
    return b"".join(
        bytes([field << 3]) + _varint(value) if isinstance(value, int) else bytes([field << 3 | 2]) + delimited(value)
        for field, value in enumerate(values, 1)
        if value is not None
    )


def fields(data: bytes) -> "dict[int, Any]":
    """Returns a message's fields by number: a varint as a number, and any other as its bytes."""
    return dict(_each_field(data))


def repeated(data: bytes, field: int) -> "list[Any]":
    """Returns all the values of one field."""
    return [value for number, value in _each_field(data) if number == field]


def _each_field(data: bytes) -> "Iterator[tuple[int, Any]]":
    at = 0
    while at < len(data):
        key, at = _number_at(data, at)
        number, at = _number_at(data, at) if key & 7 in (0, 2) else ({1: 8, 5: 4}[key & 7], at)
        yield key >> 3, data[at : (at := at + number)] if key & 7 else number


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


def _number_at(data: bytes, at: int) -> "tuple[int, int]":
    """Returns the varint that starts there, and where it ends."""
    number = shift = 0
    while (digit := data[at]) > 0x7F:
        number, shift, at = number | (digit & 0x7F) << shift, shift + 7, at + 1
    return number | digit << shift, at + 1
