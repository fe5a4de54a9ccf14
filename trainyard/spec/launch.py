"""How many times a run's command is started in each pod."""

import re
import shlex

from trainyard.spec.run import Launch, RunSpec

WITH_RANKS_PER_GPU = ("pytorch", "oneflow", "paddle", "mindspore", "mpi")
"""In the other frameworks one process drives all of a pod's GPUs."""

_PYTHON = re.compile(r"(.*/)?python[\d.]*")
_SHELL_OPERATORS = re.compile(r"[;&|<>`\n]|\$\(")
_INSTALLATIONS = re.compile(
    r"""(\s*(pip3?|uv pip|python[\d.]* -m pip|conda|micromamba|apt-get) ([^;&|\n'"]|'[^']*'|"[^"]*")*&&)+"""
)


def python_of(command: str | list[str] | None) -> str | None:
    """The interpreter, if the command is `python SCRIPT` and nothing more."""
    if isinstance(command, str):
        try:
            command = None if _SHELL_OPERATORS.search(command.strip().replace("\\\n", "")) else shlex.split(command)
        except ValueError:
            return None
    if not command or not _PYTHON.fullmatch(command[0]):
        return None
    script = next((word for word in command[1:] if word not in ("-u", "-O", "-B")), "-")
    return None if script.startswith("-") else command[0]


def split_installation(command: str | list[str] | None) -> tuple[str, str] | None:
    """The two halves of `pip install ... && python SCRIPT`."""
    if isinstance(command, str) and (found := _INSTALLATIONS.match(command)) and python_of(command[found.end() :]):
        return found[0].removesuffix("&&").strip(), command[found.end() :].strip()
    return None


def launch_of(spec: RunSpec) -> Launch:
    if spec.launch or not spec.defaults:
        return spec.launch or "none"
    if python_of(spec.command) and spec.framework in WITH_RANKS_PER_GPU:
        return "per-gpu"
    return "once" if spec.framework == "mpi" else "per-node"


def processes_of(spec: RunSpec) -> int:
    return spec.processes or spec.gpus or spec.npus or 1


def pods_meet(spec: RunSpec) -> bool:
    """Whether trainyard starts the ranks itself. Any other command of Paddle's may hide Paddle's own launcher."""
    if spec.framework == "paddle":
        return launch_of(spec) == "per-gpu"
    return spec.framework in ("oneflow", "mindspore") and launch_of(spec) in ("per-gpu", "per-node")
