import functools
import http.client
import threading
from collections.abc import Iterator
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from trainyard.client.lab.mirror import Mirror


@pytest.fixture
def port(tmp_path: Path) -> Iterator[int]:
    (tmp_path / "debian/pool").mkdir(parents=True)
    (tmp_path / "debian/pool/a_1+b.deb").write_text("package")
    (tmp_path / "private").write_text("not of the archive")
    archive = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=str(tmp_path)))
    mirror = Mirror(("127.0.0.1", 0), tmp_path / "cache", {"debian": f"http://127.0.0.1:{archive.server_port}/debian"})
    for server in (archive, mirror):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield mirror.socket.getsockname()[1]
    for server in (archive, mirror):
        server.shutdown()
        server.server_close()


def get(port: int, path: str) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    connection.request("GET", path)
    answer = connection.getresponse()
    return answer.status, answer.read()


def test_a_package_is_fetched_once(port: int, tmp_path: Path) -> None:
    assert get(port, "/debian/pool/a_1%2bb.deb") == (200, b"package")
    (tmp_path / "debian/pool/a_1+b.deb").unlink()
    assert get(port, "/debian/pool/a_1%2bb.deb") == (200, b"package")


@pytest.mark.parametrize("path", ["/debian/pool/../../private", "/debian/pool/%2e%2e/%2e%2e/private", "/other/pool/a"])
def test_it_is_no_way_out_of_the_lab(port: int, path: str) -> None:
    assert get(port, path)[0] == 404
