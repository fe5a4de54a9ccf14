"""Each framework's time from submission to the first step, beside the same processes started by hand."""

import math
import os
import re
import shutil
import statistics
import tempfile
import threading
import time
import zipfile
from pathlib import Path

from benchmarks.frameworks import by_hand
from benchmarks.measuring import Goal, new_project
from tests.lab import machine
from tests.workspace import CHECKOUT, UP, Workspace
from trainyard.client.build.folder_images import folder_image
from trainyard.spec.project import Project

_SCRIPTS = {  # by image
    **{name: f"train_{name}.py" for name in ("oneflow", "libai", "paddle", "tensorflow", "jax", "xgboost")},
    "mindspore": "train_pangu.py",
}
_LONGEST_SECONDS = 300


def measure(rounds: int) -> list[Goal]:
    with new_project() as workspace:
        workspace.declare("runs", digits=None)
        workspace.up()
        workspace.declare("cluster", "mine", kubeconfig=str(machine.lab_of(workspace).folder / "access/kubeconfig"))
        workspace.run("pulumi", "stack", "init", "mine")
        return in_lab(workspace, rounds)


def in_lab(workspace: Workspace, rounds: int) -> list[Goal]:
    shutil.copytree(CHECKOUT / "jobs/frameworks", workspace.root / "examples", dirs_exist_ok=True)
    _write_windows(workspace)
    return [_first_step(workspace, image, rounds) for image in _SCRIPTS]


def _write_windows(workspace: Workspace) -> None:
    """PanGu's data, in NumPy's format: 99 rows of 32 tokens, and a label for each."""
    with zipfile.ZipFile(workspace.root / "examples/training.npz", "w") as archive:
        for name, shape in (("features", (99, 32)), ("labels", (99,))):
            header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
            archive.writestr(
                f"{name}.npy", b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + os.urandom(math.prod(shape))
            )


def _first_step(workspace: Workspace, name: str, rounds: int) -> Goal:
    print(f"Starting {name}")
    framework, words = "oneflow" if name == "libai" else name, ["python", _SCRIPTS[name], "--steps=1"]
    run = {"framework": framework, "image": name, "code": "examples", "command": words, "nodes": 2, "spread": True}
    image, ours, bare = folder_image(Project(workspace.root), name), [], []
    # The first run builds the image, brings it to both hosts and fills their caches.
    workspace.declare("runs", "mine", first=run | {"wait": "finished"})
    workspace.up()
    with tempfile.TemporaryDirectory(prefix="trainyard-bench-") as folder:
        by_hand.unpack(image, workspace.root / "examples", root := Path(folder))
        os.sync()
        for number in range(rounds):
            bare.append(_until_first_step(workspace, *by_hand.command(image, root, framework, words)))
            workspace.write("examples/round", str(number))  # a change of code, which must build nothing
            workspace.declare("runs", "mine", **{f"round-{number}": run | {"wait": "submitted"}})
            following = f"{' '.join(UP)} && trainyard logs round-{number} -f -s mine"
            ours.append(_until_first_step(workspace, "sh", "-c", following))
    workspace.declare("runs", "mine", **{f"round-{number}": None for number in range(rounds)})
    raw: dict[str, object] = {
        "trainyard_seconds": [step for _, step in ours],
        "of_those_until_pulumi_creates_the_run": [created for created, _ in ours],
        "by_hand_seconds": [step for _, step in bare],
        "layers_mb": [round(layer["size"] / 1e6) for layer in image.layout.parts()[:-1]],
    }
    # The fastest, since by hand a rank that comes before the first one sleeps for seconds.
    more = statistics.median(step for _, step in ours) - min(step for _, step in bare)
    return Goal(f"{name}: submission to first step, seconds over by hand", round(more, 2), 8, raw)


def _until_first_step(workspace: Workspace, *words: str | Path) -> tuple[float, float]:
    """The seconds until Pulumi creates a run, if it does, and until that step."""
    started = time.perf_counter()
    with workspace.start(*words) as process:
        (limit := threading.Timer(_LONGEST_SECONDS, process.kill)).start()
        said = [(round(time.perf_counter() - started, 2), line) for line in process.stdout or []]
        limit.cancel()
    created, step, built = (
        next((seconds for seconds, line in said if re.search(pattern, line)), 0)
        for pattern in (r"Run \S+ creating", "trainyard-metric step=1 ", "building |pushing ")
    )
    if built or not step:
        raise RuntimeError(f"It took no step, or built an image:\n{''.join(line for _, line in said[-60:])}")
    return created, step
