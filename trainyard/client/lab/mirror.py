"""The lab's apt mirror: a cache in front of the Debian archives, and of nothing else.

It listens inside the lab and fetches from outside, so the lab needs no open port on this machine.
"""

import ctypes
import os
import re
import shutil
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_ARCHIVE_FILE = re.compile(r"/(?P<archive>[\w-]+)/(?P<file>(dists|pool)(/\w[\w.+~-]*)+)", re.ASCII)
_INDEX_SECONDS = 6 * 3600
_CLONE_NEWNET = 0x40000000


class Mirror(ThreadingHTTPServer):
    """Serves the Debian archives over HTTP from a cache."""

    def __init__(self, address: tuple[str, int], cache: Path, archives: dict[str, str]) -> None:
        super().__init__(address, _Handler, bind_and_activate=False)
        self.cache, self.archives = cache, archives
        self.socket.bind(address)  # `server_bind` would also look the address up in DNS
        self.server_activate()

    def cached(self, archive: str, file: str) -> Path:
        """Returns the cached file, and first downloads it if it is missing or is an outdated index."""
        target = self.cache / archive / file
        never_changes = file.startswith("pool/") or "/by-hash/" in file
        if target.is_file() and (never_changes or time.time() - target.stat().st_mtime < _INDEX_SECONDS):
            return target
        try:
            _download(f"{self.archives[archive]}/{urllib.parse.quote(file)}", target)
        except OSError:
            if not target.is_file():  # an old index is still served, so that the lab works offline
                raise
        return target


def _download(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=60) as answer:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=target.parent) as file:
            shutil.copyfileobj(answer, file)
            file.flush()
            if file.tell() != int(answer.headers.get("Content-Length", file.tell())):
                raise OSError(f"{url} broke off")
            os.link(file.name, f"{file.name}.whole")
            Path(f"{file.name}.whole").replace(target)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Mirror

    def do_GET(self) -> None:
        wanted = _ARCHIVE_FILE.fullmatch(urllib.parse.unquote(self.path))
        if wanted is None or wanted["archive"] not in self.server.archives:
            return self.send_error(HTTPStatus.NOT_FOUND)
        try:
            path = self.server.cached(wanted["archive"], wanted["file"])
        except urllib.error.HTTPError as error:
            return self.send_error(error.code)
        except OSError as error:
            return self.send_error(HTTPStatus.BAD_GATEWAY, explain=str(error))
        with path.open("rb") as file:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Length", str(os.fstat(file.fileno()).st_size))
            self.end_headers()
            self.connection.sendfile(file)
        return None


def enter_network(namespace: str) -> None:
    """Moves the calling thread into the network namespace. A socket stays in the namespace where it was made."""
    with Path(namespace).open() as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), _CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")


def main() -> None:
    namespace, host, port, cache = sys.argv[1:]
    # In the environment, since an archive's URL may hold a password.
    archives = dict(entry.split("=", 1) for entry in os.environ["TRAINYARD_ARCHIVES"].split())
    with ThreadPoolExecutor(1, initializer=enter_network, initargs=(namespace,)) as thread:
        mirror = thread.submit(Mirror, (host, int(port)), Path(cache), archives).result()
    if os.fork() == 0:
        mirror.serve_forever()


if __name__ == "__main__":
    main()
