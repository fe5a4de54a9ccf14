"""`trainyard data` against its real agent, over pipes."""

import io
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from trainyard.client.pod_programs import python_command
from trainyard.pod.volumes.transfer import Link, TransferError, receive, send


@contextmanager
def agent(top: Path, **request: Any) -> Iterator[Link]:
    words = [sys.executable, "-S", *python_command("data_agent", str(top))[1:]]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        (link := Link(process.stdout, process.stdin)).send_message(**{"path": "."} | request)
        yield link


@pytest.fixture
def local(tmp_path: Path) -> Path:
    (tmp_path / "local/empty").mkdir(parents=True)
    (tmp_path / "local/big").write_bytes(bytes(range(256)) * 2**14)
    (tmp_path / "local/line\nbreak").write_text("x")
    (tmp_path / "local/line\nbreak").chmod(0o755)
    return tmp_path / "local"


def contents(folder: Path) -> dict[str, object]:
    return {each.name: each.is_file() and (each.read_bytes(), each.stat().st_mode & 0o100) for each in folder.iterdir()}


def interrupted_put(local: Path, top: Path) -> None:
    def cut(count: int) -> None:
        if count == 2**20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), agent(top, verb="put") as link:
        send(local, replace(link, advance=cut), False)


@pytest.mark.parametrize(("spoilt", "sent"), [(False, 3 * 2**20 + 1), (True, 4 * 2**20 + 1)])
def test_a_put_goes_on_only_from_bytes_that_are_right(local: Path, tmp_path: Path, spoilt: bool, sent: int) -> None:
    interrupted_put(local, top := tmp_path / "volume")
    [unfinished] = top.glob(".*")
    assert not (top / "big").exists()
    if spoilt:
        unfinished.write_bytes(b"?" + unfinished.read_bytes()[1:])
    with agent(top, verb="put") as link:
        assert send(local, link, False) == {"files": 2, "present": 0, "bytes": sent}
    with agent(top, verb="get", overwrite=False) as link:
        receive(tmp_path / "back", link)
    assert contents(top) == contents(local) == contents(tmp_path / "back")


def test_a_file_that_differs_stops_all_before_anything_is_sent(local: Path, tmp_path: Path) -> None:
    (top := tmp_path / "volume").mkdir()
    (top / "line\nbreak").write_text("y")
    with pytest.raises(TransferError, match="with other contents"), agent(top, verb="put") as link:
        send(local, link, False)
    assert contents(top) == {"line\nbreak": (b"y", 0)}


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (b'{"entries": {"../out": 1}}\n', "would lie outside"),
        (
            b'{"entries": {"a": 1}}\n{"skipped": 0}\n{"name": "a", "offset": 0}\n{"length": 1}\nx{"sha256": "0"}\n',
            "another checksum",
        ),
    ],
)
def test_what_arrives_wrong_leaves_no_file(tmp_path: Path, stream: bytes, message: str) -> None:
    with pytest.raises(TransferError, match=message):
        receive(tmp_path / "in", Link(io.BytesIO(stream), io.BytesIO()))
    assert not [each for each in tmp_path.rglob("*") if each.is_file()]
