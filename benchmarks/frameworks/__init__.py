"""Each framework's time from submission to the first step, beside the same processes started by hand."""

import math
import os
import shutil
import tempfile
import threading
import time
import zipfile
from pathlib import Path

from benchmarks.frameworks import by_hand
from benchmarks.measuring import Goal, Sample, median, new_project
from tests.lab import machine
from tests.workspace import CHECKOUT, UP, Workspace
from trainyard.artifacts.catalog import folder_image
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
    framework, words = "oneflow" if name == "libai" else name, ["python", *_SCRIPTS[name].split(), "--steps=1"]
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
        "trainyard_seconds": [each.seconds for each in ours],
        "by_hand_seconds": [each.seconds for each in bare],
        "layers_mb": [round(layer["size"] / 1e6) for layer in image.layout.parts()[:-1]],
    }
    return Goal(
        f"{name}: submission to first step, seconds over by hand", round(median(ours) - median(bare), 2), 8, raw
    )


def _until_first_step(workspace: Workspace, *words: str | Path) -> Sample:
    started, said, seconds = time.perf_counter(), [], 0.0
    with workspace.start(*words) as process:
        (limit := threading.Timer(_LONGEST_SECONDS, process.kill)).start()
        for line in process.stdout or []:
            said.append(line)
            if not seconds and "trainyard-metric step=1 " in line:
                seconds = time.perf_counter() - started
        limit.cancel()
    if not seconds or any(word in line for line in said for word in ("building ", "pushing ")):
        raise RuntimeError(f"It took no step, or an image was built or pushed:\n{''.join(said[-60:])}")
    return Sample(round(seconds, 2), 0)
