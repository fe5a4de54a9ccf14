"""The store over HTTP: for pods, and through the API server for people."""

import json
import os
import re
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from trainyard.controller.site import own_settings
from trainyard.controller.store import Store
from trainyard.controller.team_images import TeamImages
from trainyard.diagnose.usage import Usage, holders_among, queues_of
from trainyard.errors import TrainyardError
from trainyard.kube.client import Kube
from trainyard.kube.kinds import LOCAL_QUEUE, POD, TICKET, UNFINISHED
from trainyard.team_api import USAGE_PATH

_IMAGES = "/images/"
_CODE = re.compile(r"/code/([0-9a-f]{64})")
_LOGS = re.compile(r"/logs/[-0-9a-z]+/\d+(/\w[-\w.]*)?", re.ASCII)


class StoreServer(ThreadingHTTPServer):
    request_queue_size = 512  # all pods of a run ask at once

    def __init__(self, address: tuple[str, int], store: Store) -> None:
        super().__init__(address, _Handler, bind_and_activate=False)
        self.store, self.team_images = store, TeamImages(store.kube)
        self.socket.bind(address)  # `server_bind` would also look the address up in DNS
        self.server_activate()


def _usage(kube: Kube) -> Usage:
    holders = holders_among(kube.find(POD, fields=UNFINISHED))
    queues = queues_of(kube.find(LOCAL_QUEUE), kube.find(TICKET))
    return Usage(holders=holders, queues=queues, trainer=own_settings({}).get("trainer", False))


class _Handler(BaseHTTPRequestHandler):
    server: StoreServer
    timeout = 60

    def do_GET(self) -> None:
        if self.path == "/":
            return self._answer(HTTPStatus.OK, "")
        if self.path == USAGE_PATH:
            return self._answer(HTTPStatus.OK, json.dumps(_usage(self.server.store.kube)))
        if self.path.startswith(_IMAGES) and self.command == "HEAD":
            return self.do_POST()
        file = self.server.store.file(self.path)
        if not (_CODE.fullmatch(self.path) or _LOGS.fullmatch(self.path)) or not file.exists():
            return self._answer(HTTPStatus.NOT_FOUND, "The store has no such file.")
        if file.is_dir():
            return self._answer(HTTPStatus.OK, json.dumps(sorted(each.name for each in file.iterdir())))
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size  # a log may grow meanwhile
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Length", str(size))  # without it, the pods' client reads nothing
            self.end_headers()
            if self.command == "GET" and size:
                self.connection.sendfile(stream, count=size)
        return None

    do_HEAD = do_GET  # noqa: N815 (the server looks for this name)

    def do_POST(self) -> None:
        size = self.headers.get("Content-Length", "0")
        if not size.isdecimal():
            return self._answer(HTTPStatus.BAD_REQUEST, "The length is not stated.")
        try:
            reply = self.server.team_images.pass_on(
                self.command, self.path, dict(self.headers), self._chunks(int(size))
            )
        except TrainyardError as error:
            return self._answer(HTTPStatus.BAD_GATEWAY, str(error))
        return self._answer(reply.status, reply.text, reply.location)

    def do_PUT(self) -> None:
        if self.path.startswith(_IMAGES):
            return self.do_POST()
        code, size = _CODE.fullmatch(self.path), self.headers.get("Content-Length", "")
        if code is None or not size.isdecimal():
            return self._answer(HTTPStatus.BAD_REQUEST, "Only code of a stated length can be stored.")
        chunks = self._chunks(int(size))
        try:
            self.server.store.add_code(code[1], int(size), chunks)
        except (TrainyardError, OSError) as error:
            for _ in chunks:  # a sender that is cut off would not read the answer
                pass
            return self._answer(HTTPStatus.FORBIDDEN, str(error))
        return self._answer(HTTPStatus.OK, "")

    def log_message(self, *_: object) -> None:
        """Addresses are what gives access, so they stay out of the log."""

    def _chunks(self, size: int) -> Iterator[bytes]:
        while size and (chunk := self.rfile.read(min(size, 2**20))):
            size -= len(chunk)
            yield chunk

    def _answer(self, status: int, text: str, location: str = "") -> None:
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text.encode())
