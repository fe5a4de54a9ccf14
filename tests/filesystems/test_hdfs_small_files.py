"""The HDFS mount reads small files straight from a DataNode, and must never give wrong or old bytes for that."""

import os
from random import Random

import pytest

from tests.filesystems.servers import OWN

pytestmark = pytest.mark.parametrize("server", ["hdfs"], indirect=True)

# It has no WebHDFS to fall back on, and says so where the DataNode's answer is not taken.
_READ_DIRECTLY = f"""
import sys
sys.path.append("{OWN}")
from hdfs_blocks import DataNodes
from hdfs_namenode import NameNode
from webhdfs import WebHdfs
block, nodes = NameNode(WebHdfs(["127.0.0.1"], 9870, "ml")).only_block(sys.argv[1], 2**20), DataNodes()
for size, offset in zip(map(int, sys.argv[2::2]), map(int, sys.argv[3::2])):
    sys.stdout.buffer.write(nodes.read(*block, size, offset) or b"refused")
"""
_COMPARE_STATUS = f"""
import sys
sys.path.append("{OWN}")
from hdfs_namenode import NameNode
from webhdfs import WebHdfs
hdfs, only_rpc = WebHdfs(["127.0.0.1"], 9870, "ml"), WebHdfs(["127.0.0.1"], 9870, "ml")
only_rpc.ask = None
for path in sys.argv[1:]:
    ours, theirs = NameNode(only_rpc).status(path), hdfs.ask("GET", path, "GETFILESTATUS")["FileStatus"]
    print(ours["type"], ours == {{key: theirs.get(key, False) for key in ours}})
"""


def read_directly(folder, name, *parts):
    numbers = (str(number) for part in parts for number in part)
    return folder.server.host.run("python3", "-c", _READ_DIRECTLY, f"/volume/{folder.here.name}/{name}", *numbers)


def test_a_datanode_gives_any_part_of_a_block(folder):
    (folder.here / "file").write_bytes(data := Random(0).randbytes(300_001))
    parts = [(len(data), 0), (1, 0), (2, 511), (512, 512), (70_000, 65_535), (1, len(data) - 1)]
    assert read_directly(folder, "file", *parts) == b"".join(data[at : at + size] for size, at in parts)


def test_the_namenode_says_the_same_in_its_own_protocol_as_through_webhdfs(folder):
    (folder.here / "größe 1%").write_bytes(b"x" * 300)
    paths = ["/", f"/volume/{folder.here.name}/", f"/volume/{folder.here.name}/größe 1%"]
    said = folder.server.host.run("python3", "-c", _COMPARE_STATUS, *paths)
    assert said.decode().splitlines() == ["DIRECTORY True", "DIRECTORY True", "FILE True"]


def test_each_of_many_quick_rewrites_is_read_on_both_hosts(folder):
    for number in range(40):
        (folder.here / "state").write_bytes(data := b"%d " % number * (1 + number % 3))
        assert (folder.here / "state").read_bytes() == (folder.there / "state").read_bytes() == data


def test_a_corrupt_block_is_never_taken(folder):
    (folder.here / "file").write_bytes(data := os.urandom(5000))
    blocks = (folder.server.host.folder / "srv/hdfs").rglob("blk_*")
    (block,) = (each for each in blocks if each.stat().st_size == len(data) and each.read_bytes() == data)
    with block.open("r+b") as file:
        os.pwrite(file.fileno(), bytes([data[3000] ^ 1]), 3000)
    assert read_directly(folder, "file", (100, 0), (len(data), 0)) == data[:100] + b"refused"
    (folder.here / "file").unlink()
