"""How many times a run's command is started in each pod."""

from trainyard.spec.command_text import command_text
from trainyard.spec.programs import Kind
from trainyard.spec.run import Launch, RunSpec

WITH_RANKS_PER_GPU = ("pytorch", "oneflow", "paddle", "mindspore", "mpi")
"""In the other frameworks one process drives all of a pod's GPUs."""


def launch_of(spec: RunSpec) -> Launch:
    if spec.launch == "per-gpu" and spec.framework == "pytorch" and command_text(spec).of_kind(Kind.LAUNCHER):
        return "per-node"  # the launcher starts a rank for each GPU
    if spec.launch or not spec.defaults:
        return spec.launch or "none"
    if spec.framework in WITH_RANKS_PER_GPU and command_text(spec).training:
        return "per-gpu"
    return "once" if spec.framework == "mpi" else "per-node"


def processes_of(spec: RunSpec) -> int:
    return spec.processes or spec.gpus or spec.npus or 1


def pods_meet(spec: RunSpec) -> bool:
    """Whether trainyard starts the ranks itself. Any other command of Paddle's may hide Paddle's own launcher."""
    if spec.framework == "paddle":
        return launch_of(spec) == "per-gpu"
    return spec.framework in ("oneflow", "mindspore") and launch_of(spec) in ("per-gpu", "per-node")
