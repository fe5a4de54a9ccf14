"""PaddlePaddle: workers, and parameter servers in the role `master`."""

from typing import Any

from trainyard.frameworks.commands import started, words_of
from trainyard.frameworks.operator_job import operator_spec
from trainyard.frameworks.pod import Start
from trainyard.frameworks.setting import Setting
from trainyard.frameworks.sharding import with_own_shard
from trainyard.job_kinds import JOB_KINDS
from trainyard.spec.launch import launch_of, python_of
from trainyard.spec.run import RoleName, RunSpec

_LAUNCHER = ("-m", "paddle.distributed.launch")


def paddle_spec(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    return operator_spec(spec, setting, _start)


def _start(spec: RunSpec, _role: RoleName) -> Start:
    return Start(started(spec, _launched(spec)), port_name=JOB_KINDS["paddle"].port_name)


def _launched(spec: RunSpec) -> list[str]:
    """Paddle's launcher finds the other pods by the operator's variables, and starts a rank for each GPU."""
    if launch_of(spec) != "per-gpu":
        return words_of(spec.command)
    launcher = [python_of(spec.command) or "python3", *_LAUNCHER]
    launcher += [f"--nproc_per_node={spec.processes}"] if spec.processes else []
    # It puts Python before a first word that ends in .py, and runs any other as a program.
    return [*launcher, *with_own_shard(spec, words_of(spec.command))]
