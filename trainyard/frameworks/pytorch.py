"""PyTorch: a PyTorchJob with one master pod and the rest as workers."""

from typing import Any

from trainyard.frameworks.commands import after_setup, launch_of, python_of, words_of
from trainyard.frameworks.pod import RoleName, Setting, pod_template
from trainyard.kube.kinds import PYTORCH_JOB
from trainyard.run_api import RUN_LABEL
from trainyard.spec.run import RunSpec


def pytorch_job(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    processes = spec.processes or spec.gpus or 1
    command = after_setup(spec.setup, _launched(spec, processes))
    # The operator sets all of torch's variables but these. With several processes, torchrun sets them.
    is_one_rank = processes == 1 and launch_of(spec) != "none"
    defaults = {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"} if is_one_rank else {}
    pods: dict[RoleName, int] = {"master": 1, "worker": spec.nodes - 1}
    replicas = {
        role.capitalize(): {
            "replicas": count,
            "restartPolicy": "Never",  # one rank cannot rejoin the others; the controller restarts them all
            "template": pod_template(spec, setting, role, "pytorch", command, defaults),
        }
        for role, count in pods.items()
        if count
    }
    return PYTORCH_JOB.new(
        setting.name,
        setting.namespace,
        metadata={"labels": {RUN_LABEL: setting.name}},
        spec={
            "nprocPerNode": str(processes),
            "runPolicy": {"cleanPodPolicy": "None"},  # the controller saves the logs first
            "pytorchReplicaSpecs": replicas,
        },
    )


def _launched(spec: RunSpec, processes: int) -> list[str]:
    words = words_of(spec.command or [])
    if launch_of(spec) != "per-gpu" or processes == 1:
        return words
    python = python_of(spec.command)
    # torchrun takes its settings from the operator's PET_ variables.
    return [*([python, "-m", "torch.distributed.run"] if python else ["torchrun"]), "--no-python", *words]
