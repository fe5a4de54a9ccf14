"""A site's mirror of conda-forge, Go modules and some wheels, on the loopback of one lab host."""

import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import rattler

from tests.workspace import CHECKOUT
from trainyard.client.build.catalog import GO
from trainyard.client.build.conda import CHANNEL
from trainyard.client.lab.mirror import enter_network

MIRRORS = {"conda": "http://127.0.0.1:8099/conda", "go": "http://127.0.0.1:8099/go", "pip": "http://127.0.0.1:8099/pip"}


class _Handler(SimpleHTTPRequestHandler):
    server: "_Server"

    def do_GET(self) -> None:
        _, kind, path = self.path.split("/", 2)
        self.server.asked.add(kind)
        if kind == "pip":  # every project's page lists all wheels
            self.path = "/" + path.partition("/")[2]
            return super().do_GET()
        try:
            answer = urllib.request.urlopen(f"{self.server.upstream[kind]}/{path}", timeout=120)
        except urllib.error.HTTPError as error:
            return self.send_error(error.code)
        with answer:
            self.send_response(answer.status)
            self.end_headers()
            return shutil.copyfileobj(answer, self.wfile)

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    upstream: dict[str, str]
    asked: set[str]


@contextmanager
def serving(namespace: Path, wheels: Path) -> Iterator[set[str]]:
    """Gives the kinds of packages that were asked for."""
    for file in ("requirements/runtime.txt", "images/controller/requirements.txt"):
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run(
            [*download, "--python-version=3.11", "-d", wheels, "-r", CHECKOUT / file], check=True, timeout=900
        )
    asking = [GO.folder / "env/go/bin/go", "env", "GOPROXY"]
    go = subprocess.check_output(asking, text=True, timeout=60).strip().split(",")[0]

    def listen() -> _Server:
        enter_network(str(namespace))
        return _Server(("127.0.0.1", 8099), partial(_Handler, directory=str(wheels)))

    with ThreadPoolExecutor(1) as thread:
        server = thread.submit(listen).result()
    server.upstream, server.asked = {"conda": str(rattler.Channel(CHANNEL).base_url).rstrip("/"), "go": go}, set()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.asked
    finally:
        server.shutdown()
        server.server_close()
