"""Reading each kind of volume in a pod, beside the same client on the host; and the cost of sharding."""

import json
import statistics
import time
from pathlib import Path
from typing import Any

from benchmarks.measuring import Goal, new_project
from benchmarks.storage import sharding
from tests.lab import machine
from tests.lab.metal import on
from tests.workspace import Workspace
from trainyard.client.lab.host import LabHost
from trainyard.client.system.commands import run

_VOLUMES = {
    "hostpath": {"kind": "hostpath", "hosts": ["node2"], "path": "/srv/local"},
    "nfs": {"kind": "nfs", "server": "node1"},
    "moosefs": {"kind": "moosefs", "master": "node1"},
    "hdfs": {"kind": "hdfs", "namenode": "node1"},
}
_READER = Path(__file__).with_name("reading.py").read_text()
_WARMING_SECONDS = 60
_UNITS = {"large": "MB/s of one large file", "small": "small files a second"}


def measure(rounds: int) -> list[Goal]:
    of_sharding = sharding.measure(rounds)
    with new_project() as workspace:
        workspace.declare("runs", digits=None)
        workspace.declare("volumes", "lab", data=None, **_VOLUMES)
        idle = {"framework": "batch", "image": "upload", "command": ["sleep", "infinity"], "pod": on("node2")}
        workspace.declare("runs", reader=idle | {"volumes": {name: f"/{name}" for name in _VOLUMES}})
        workspace.up()
        reads = {name: _reads(workspace, name, 3 * rounds) for name in _VOLUMES}
    return [*(goal for each in reads.values() for goal in each.values()), _hdfs_beside_moosefs(reads), *of_sharding]


def _hdfs_beside_moosefs(reads: dict[str, dict[str, Goal]]) -> Goal:
    rates: dict[str, Any] = {name: reads[name]["small"].raw["in_pod"] for name in ("hdfs", "moosefs")}
    ratio = round(statistics.median(rates["hdfs"]) / statistics.median(rates["moosefs"]), 3)
    return Goal("hdfs: small files a second in a pod, over moosefs", ratio, 0.3, rates, at_least=True)


def _reads(workspace: Workspace, volume: str, rounds: int) -> dict[str, Goal]:
    """The host runs the pod's own Python, so that only the way to the files differs."""
    host = ("nsenter", f"--target={LabHost(machine.lab_of(workspace), 'node2').first_process.name}", "--all")
    pod = workspace.kubectl("get", "pods", "-l", "trainyard.internal/run=reader")["items"][0]
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    python = f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{container}/rootfs/opt/conda/bin/python"

    def on_host(verb: str) -> str:
        return run(*host, python, "-c", _READER, verb, f"/mnt/trainyard/{volume}/files", timeout=900)

    def in_pod(verb: str) -> str:
        inside = ("kubectl", "exec", "--quiet", pod["metadata"]["name"], "--")
        return workspace.run(*inside, "python", "-c", _READER, verb, f"/{volume}")

    print(f"Reading {volume}")
    on_host("write")
    # Training reads for hours, and Java takes about this long to compile a new server's code.
    warm_at, warming = time.monotonic() + _WARMING_SECONDS, []
    while time.monotonic() < warm_at:
        warming.append(json.loads(on_host("read")))
    figures: dict[object, list[dict[str, float]]] = {on_host: [], in_pod: []}
    for number in range(rounds):
        for side in (on_host, in_pod) if number % 2 else (in_pod, on_host):
            figures[side].append(json.loads(side("read")))
    goals = {}
    for key, unit in _UNITS.items():
        ours, bare = ([round(each[key]) for each in figures[side]] for side in (in_pod, on_host))
        ratio = round(statistics.median(ours) / statistics.median(bare), 3)
        raw: dict[str, object] = {"in_pod": ours, "on_host": bare}
        raw["warming_up"] = [round(each[key]) for each in warming]
        goals[key] = Goal(f"{volume}: {unit} in a pod, over the host", ratio, 0.9, raw, at_least=True)
    return goals
