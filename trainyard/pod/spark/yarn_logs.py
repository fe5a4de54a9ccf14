"""Prints the driver's log: from its host while it runs, and its last lines from the aggregated log in HDFS."""

from __future__ import annotations

import html
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from trainyard.pod.spark.yarn_rest import OUTAGES, open_url, request_json

_HEADER_BYTES = 20
_PIECE_BYTES = 2**20


def _number(stream: IO[bytes]) -> int:
    """Reads a TFile's variable-length integer, whose first byte gives its sign and how many bytes follow."""
    first: int = struct.unpack("b", stream.read(1))[0]
    if first >= -32:
        return first
    for lowest, offset, count in ((-72, 52, 1), (-104, 88, 2), (-120, 112, 3)):
        if first >= lowest:
            return (first + offset) << 8 * count | int.from_bytes(stream.read(count), "big")
    return int.from_bytes(stream.read(first + 129), "big", signed=True)


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    length = -1
    while length < 0:
        length = _number(stream)
        yield stream.read(abs(length))


def aggregated(stream: IO[bytes], container: str) -> dict[str, bytes]:
    """Returns one container's log files, by name, from its host's aggregated log."""
    stream.read(_HEADER_BYTES)
    while stream.read(max(0, _number(stream)))[2:] != container.encode():
        for _ in _chunks(stream):
            pass
    rest, files = memoryview(b"".join(_chunks(stream))), {}
    while rest:
        texts = []
        for _ in ("name", "length"):
            end = 2 + int.from_bytes(rest[:2], "big")
            texts.append(bytes(rest[2:end]).decode())
            rest = rest[end:]
        files[texts[0]], rest = bytes(rest[: int(texts[1])]), rest[int(texts[1]) :]
    return files


class DriverLog:
    def __init__(self, yarn: str, webhdfs: str, user: str) -> None:
        self.yarn, self.webhdfs, self.user = yarn, webhdfs, user
        self.shown = {"stderr": 0, "stdout": 0}

    def print_new_lines(self, application: dict[str, Any]) -> None:
        """Prints the lines that the running driver has written since the last call."""
        for name, start in self.shown.items():
            with suppress(KeyError, *OUTAGES):  # it has no container yet, or no longer
                url = f"{application['amContainerLogs']}/{name}/?start={start}&end={start + _PIECE_BYTES}"
                with open_url(url, "text/html") as answer:
                    # Only this page, and nothing in the REST interface, starts at a given byte.
                    found = re.search(r"(?s)<pre>\n?(.*\n).*?</pre>", answer.read().decode(errors="replace"))
                self._show(name, html.unescape(found[1]).encode() if found else b"")

    def show_rest(self, application: dict[str, Any]) -> None:
        """Prints what has not been shown yet from the aggregated log, once the application has ended."""
        try:
            container = application["amContainerLogs"].split("/")[-2]
            with open_url(self._aggregated_log_url(application)) as stream:
                files = aggregated(stream, container)
        except (LookupError, struct.error, *OUTAGES) as error:
            print(f"The driver's last lines may be missing, since YARN's log could not be read: {error!r}")
            return
        for name, start in self.shown.items():
            self._show(name, files.get(name, b"")[start:])

    def _show(self, name: str, content: bytes) -> None:
        self.shown[name] += len(content)
        sys.stdout.buffer.write(content)
        sys.stdout.flush()

    def _aggregated_log_url(self, application: dict[str, Any]) -> str:
        settings = {each["key"]: each["value"] for each in request_json(f"{self.yarn}/conf")["properties"]}
        top, suffix = (settings[f"yarn.nodemanager.remote-app-log-dir{end}"] for end in ("", "-suffix"))
        top, name = f"{re.sub(r'^[a-z]+://[^/]*', '', top)}/{application['user']}", application["id"]
        host = request_json(f"{self.yarn}/ws/v1/cluster/apps/{name}/appattempts")["appAttempts"]["appAttempt"][-1][
            "nodeId"
        ]
        # The folder layouts of Hadoop 3.3, 3.0 and 2.
        for folder in (f"bucket-{suffix}-tfile/{name[-4:]}", f"{suffix}-tfile", suffix):
            url = f"{self.webhdfs}{top}/{folder}/{name}/{host.replace(':', '_')}?user.name={self.user}"
            with suppress(*OUTAGES):
                request_json(f"{url}&op=GETFILESTATUS")
                return f"{url}&op=OPEN"
        raise LookupError(f"it is not below {top}")
