"""Each framework's time from submission to the first step, beside the same processes started by hand."""

import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.frameworks import by_hand
from benchmarks.measuring import Goal, Sample, median, new_project
from tests.lab import machine
from tests.workspace import CHECKOUT, UP, Workspace
from trainyard.artifacts.catalog import folder_image
from trainyard.spec.project import Project

_SCRIPTS = {  # by image
    **{name: f"train_{name}.py" for name in ("oneflow", "libai", "paddle", "tensorflow", "jax", "xgboost")},
    "mindspore": "train_pangu.py --data=.",
}
_WINDOWS = """import numpy
tokens = numpy.random.randint(256, size=(99, 33))
numpy.savez("training", features=tokens[:, :-1], labels=tokens[:, -1])"""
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
    return [_first_step(workspace, image, rounds) for image in _SCRIPTS]


def _first_step(workspace: Workspace, name: str, rounds: int) -> Goal:
    print(f"Starting {name}")
    framework, words = "oneflow" if name == "libai" else name, ["python", *_SCRIPTS[name].split()]
    run = {"framework": framework, "image": name, "code": "examples", "command": words, "nodes": 2, "spread": True}
    image, ours, bare = folder_image(Project(workspace.root), name), [], []
    # The first run builds the image and brings it to both hosts.
    workspace.declare("runs", "mine", first=run | {"command": ["python", "-V"], "wait": "finished"})
    workspace.up()
    with tempfile.TemporaryDirectory(prefix="trainyard-bench-") as folder:
        by_hand.unpack(image, workspace.root / "examples", root := Path(folder))
        if name == "mindspore":
            subprocess.run(["chroot", root, "/opt/conda/bin/python", "-c", _WINDOWS], check=True, timeout=60)
            for code in (workspace.root / "examples", root / "code"):
                shutil.copy(root / "training.npz", code)
        for number in range(rounds + 1):
            workspace.declare("runs", "mine", first=None)
            workspace.up()
            bare.append(_until_first_step(workspace, *by_hand.command(image, root, framework, words)))
            workspace.write("examples/round", str(number))  # a change of code, which must build nothing
            workspace.declare("runs", "mine", first=run | {"wait": "submitted"})
            ours.append(_until_first_step(workspace, "sh", "-c", f"{' '.join(UP)} && trainyard logs first -f -s mine"))
    ours, bare = ours[1:], bare[1:]  # the first round fills the caches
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
