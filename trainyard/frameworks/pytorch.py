"""PyTorch: one master pod and the rest as workers or, if it is elastic, workers alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from trainyard.frameworks.commands import started, words_of
from trainyard.frameworks.operator_job import operator_spec
from trainyard.frameworks.pod import Start
from trainyard.frameworks.setting import Setting
from trainyard.frameworks.sharding import with_own_shard
from trainyard.job_kinds import JOB_KINDS
from trainyard.launcher import under
from trainyard.spec.launch import launch_of, processes_of, python_of
from trainyard.spec.roles import pod_counts
from trainyard.spec.run import RoleName, RunSpec
from trainyard.spec.values import seconds_of

# torchrun kills its ranks 30 s after SIGTERM. Newer ones read a variable; older ones have only this default.
_PATIENT_TORCHRUN = (
    "import os; from torch.distributed import run; from torch.distributed.elastic.multiprocessing import PContext; "
    "PContext.close.__defaults__ = (None, int(os.environ['TORCH_ELASTIC_SHUTDOWN_TIMEOUT'])); run.main()"
)


def pytorch_spec(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    return as_pytorch_job(spec, setting, lambda own, _: _start(own, processes_of(spec)))


def as_pytorch_job(spec: RunSpec, setting: Setting, start: Callable[[RunSpec, RoleName], Start]) -> dict[str, Any]:
    def with_early_pull(own: RunSpec, role: RoleName) -> Start:
        pulls_early = own.defaults and role == "worker" and "master" in pod_counts(own)
        return replace(start(own, role), pulls_early=pulls_early)

    fields: dict[str, Any] = {"nprocPerNode": str(processes_of(spec))} if spec.defaults or spec.processes else {}
    if spec.elastic:
        fields["elasticPolicy"] = {
            "rdzvBackend": "c10d",
            "minReplicas": spec.elastic.min_nodes,
            "maxReplicas": pod_counts(spec)["worker"],
            "maxRestarts": spec.elastic.restarts,
        }
    return fields | operator_spec(spec, setting, with_early_pull)


def _start(spec: RunSpec, processes: int) -> Start:
    words, launch, variables = words_of(spec.command), launch_of(spec), {}
    if launch == "per-gpu" and (processes > 1 or spec.elastic):
        # It takes its settings from the operator's PET_ variables.
        words = [*_torchrun(spec), "--no-python", *with_own_shard(spec, words)]
    elif launch != "none" and not spec.elastic:
        variables = {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}  # the operator sets all of torch's but these
        if processes > 1 and words[0] != "torchrun":
            words = under("one_rank", *words)
    if spec.grace and launch != "none":
        variables["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"] = str(seconds_of(spec.grace))
    return Start(started(spec, words), variables, port_name=JOB_KINDS["pytorch"].port_name)


def _torchrun(spec: RunSpec) -> list[str]:
    python = python_of(spec.command)
    if spec.grace:
        return [python or "python3", "-c", _PATIENT_TORCHRUN]
    return [python, "-m", "torch.distributed.run"] if python else ["torchrun"]
