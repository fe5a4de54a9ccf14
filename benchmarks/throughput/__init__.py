"""Two ranks in pods on two hosts, beside the same processes on loopback. The lab runs during both."""

import os
import shutil
import socket
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.measuring import Goal
from tests.workspace import Workspace
from trainyard.client.build.folder_images import folder_image
from trainyard.spec.project import Project

_SCRIPT = Path(__file__).with_name("train.py")
# Pods of the last round are cleared away meanwhile.
_SETTLING_SECONDS = 5
# For both sides. By chance of its heap's layout, glibc else hands the tensors' memory back at every step in some
# processes and in others never: from none to a million page faults, and up to a quarter of the time.
_STEADY_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


def measure(workspace: Workspace, rounds: int) -> Goal:
    shutil.copy(_SCRIPT, workspace.root / "code")
    in_pods, bare = [], []
    for number in range(rounds):
        run = {"image": "pytorch", "code": "code", "command": ["python", _SCRIPT.name], "nodes": 2, "spread": True}
        workspace.declare("runs", "mine", rate=run | {"env": _STEADY_HEAP | {"ROUND": number}, "wait": "submitted"})
        workspace.up()
        # A watch, since an `up` that waits would share the two cores with the ranks, and only on this side.
        for reached in (f"attempt}}={number + 1}", "state}=Succeeded"):
            workspace.run("kubectl", "wait", f"--for=jsonpath={{.status.{reached}", "run/rate", "--timeout=600s")
        in_pods.append(workspace.runs("mine")["rate"]["results"]["rate"])
        time.sleep(_SETTLING_SECONDS)
        bare.append(_bare(Project(workspace.root)))
    ratio = statistics.median(in_pods) / statistics.median(bare)
    raw: dict[str, object] = {"samples_a_second_in_pods": in_pods, "samples_a_second_bare": bare}
    return Goal("training throughput in pods, over the same processes bare", round(ratio, 3), 0.97, raw, at_least=True)


def _bare(project: Project) -> float:
    python = folder_image(project, "pytorch").inputs["conda"].folder / "env/bin/python"
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    variables = os.environ | _STEADY_HEAP | meeting | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONDONTWRITEBYTECODE": "1"}
    with subprocess.Popen([python, _SCRIPT], env=variables | {"RANK": "1"}) as second:
        try:
            printed = subprocess.check_output([python, _SCRIPT], env=variables | {"RANK": "0"}, text=True, timeout=600)
        finally:
            second.kill()
    return float(printed.rpartition("rate=")[2])
