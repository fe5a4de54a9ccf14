"""What a script has closed is on the server's disk. The disk is an ext4 that is shut down without a flush."""

import fcntl
import json
import os
import struct
import subprocess
import sys
import time
from contextlib import closing
from random import Random

import pytest

from tests.filesystems.host import Host
from tests.filesystems.servers import Hdfs, MooseFs, Nfs
from tests.workspace import eventually
from trainyard.client.build.catalog import HADOOP
from trainyard.pod.api import TRY_VARIABLE, kept_folder, output_folder
from trainyard.pod.volumes.written import OUTPUT, SHARED

_SHUTDOWN, _NO_LOG_FLUSH = 0x8004587D, 2
_MOOSEFS_SYNC_SECONDS = 5
DATA = Random(0).randbytes(3 * 2**20)


@pytest.fixture
def host(debian, tmp_path):
    subprocess.run(["mkfs.ext4", "-q", tmp_path / "disk", "2G"], check=True, timeout=60)
    with closing(Host(debian, tmp_path)) as host:
        attach_disk(host)
        yield host


def attach_disk(host):
    place = host.folder / "root/srv"
    detach = f"timeout 20 sh -c 'until umount {place}; do sleep 0.2; done'"
    script = f"{detach}; mount -o loop,commit=600 {host.folder}/disk {place}"
    subprocess.run([*host.enter[:3], "sh", "-ec", script], check=True, timeout=60)


def cut_power(host):
    disk = os.open(host.root / "srv", os.O_RDONLY)
    fcntl.ioctl(disk, _SHUTDOWN, struct.pack("I", _NO_LOG_FLUSH))
    os.close(disk)


def save_checkpoint(folder):
    (folder / "unfinished").write_bytes(DATA)
    (folder / "unfinished").rename(folder / "checkpoint")


@pytest.mark.parametrize("kind", ["nfs", "moosefs", "hdfs"])
def test_a_checkpoint_that_was_closed_and_renamed_survives(host, kind):
    server = Hdfs(host, HADOOP.file) if kind == "hdfs" else {"nfs": Nfs, "moosefs": MooseFs}[kind](host)
    (server.mounts[0] / "warm").write_bytes(b"up")
    host.run("sync", "--file-system", "/srv")

    save_checkpoint(server.mounts[0])
    if kind == "moosefs":  # a chunk server answers first, and syncs in the background
        time.sleep(_MOOSEFS_SYNC_SECONDS)
    cut_power(host)
    server.crash()

    attach_disk(host)
    if kind == "nfs":
        export = host.root / "srv/export"
    else:
        server.start()
        export = server.mount("second") if kind == "moosefs" else server.mounts[1]
    assert eventually(lambda: sorted(each.name for each in export.iterdir())) == ["checkpoint", "warm"]
    assert (export / "checkpoint").read_bytes() == DATA


def supervisor(*words, **facts):
    variables = {"TRAINYARD_ATTEMPT": "1", TRY_VARIABLE: json.dumps({"name": "0-0"} | facts)}
    command = [sys.executable, "-m", "trainyard.pod.supervisor", *words]
    subprocess.run(command, env=os.environ | variables, check=True, timeout=60)


@pytest.mark.parametrize("has_output_key", [True, False])
def test_it_also_survives_in_a_runs_folders_on_a_host_path(host, tmp_path, has_output_key):
    (tmp_path / "top").symlink_to(top := host.root / "srv")
    supervisor("prepare", json.dumps({"folder": str(tmp_path), "name": "fit", "output": has_output_key, "keeps": True}))
    kept = top / kept_folder("fit") / "1"
    output = top / output_folder("fit") / "1" if has_output_key else kept / OUTPUT
    folders = [output / "step-9", kept / SHARED / "step-9"]
    host.run("sync", "--file-system", "/srv")

    for folder in folders:
        folder.mkdir()
        save_checkpoint(folder)
    cut_power(host)
    attach_disk(host)
    assert [(folder / "checkpoint").read_bytes() == DATA for folder in folders] == [True, True]


def test_what_a_pod_that_has_succeeded_wrote_elsewhere_on_a_host_path_survives(host):
    top = host.root / "srv"
    supervisor("shell", f"echo weights > {top}/model", writable=[str(top)])
    cut_power(host)
    attach_disk(host)
    assert (top / "model").read_text() == "weights\n"
