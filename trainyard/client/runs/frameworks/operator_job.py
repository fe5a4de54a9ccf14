"""What the training-operator's kinds of job have in common."""

from collections.abc import Callable
from typing import Any

from trainyard.client.pod_programs import python_command
from trainyard.client.runs.render.commands import command_words, supervised
from trainyard.client.runs.render.context import RenderContext
from trainyard.client.runs.render.pod import Start, pod_template
from trainyard.client.runs.render.sharding import sharding
from trainyard.common.api.job_kinds import JOB_KINDS
from trainyard.spec.derive.command_text import command_text
from trainyard.spec.derive.launch import launch_of
from trainyard.spec.derive.roles import for_role, kind_of, pod_counts
from trainyard.spec.frameworks import FRAMEWORKS
from trainyard.spec.run import RoleName, RunSpec


def operator_spec(spec: RunSpec, context: RenderContext, start: Callable[[RunSpec, RoleName], Start]) -> dict[str, Any]:
    """Returns a job's `runPolicy` and replica specs. `start` says how the pods of each role start."""
    # One rank cannot rejoin the others, unless it is elastic. The controller restarts them all.
    default_restart = ("OnFailure" if spec.elastic else "Never") if spec.defaults else None
    replicas: dict[str, dict[str, Any]] = {}
    for role, count in pod_counts(spec).items():
        own = for_role(spec, role)
        restart = own.restart or default_restart
        replicas[replica_type(role)] = {
            "replicas": count,
            **({"restartPolicy": restart} if restart else {}),
            "template": pod_template(own, context, role, start(own, role), sharding(spec, context, role)),
        }
    policy: dict[str, Any] = {"cleanPodPolicy": "None"}  # the controller saves the logs first
    if any(each.get("restartPolicy") != "Never" for each in replicas.values()):
        # With no limit, the operator restarts a failing container for ever. It counts over all pods.
        restarts = spec.elastic.restarts if spec.elastic else 3
        policy["backoffLimit"] = restarts * sum(each["replicas"] for each in replicas.values())
    return ({"runPolicy": policy} if spec.defaults else {}) | {JOB_KINDS[kind_of(spec)].replicas_key: replicas}


def replica_type(role: str) -> str:
    """Returns the operator's name for a role, such as `Worker` or `PS`."""
    return "PS" if role == "ps" else role.capitalize()


def per_node_spec(spec: RunSpec, context: RenderContext) -> dict[str, Any]:
    """Returns the job's `spec` for TensorFlow, JAX and XGBoost, which run one process in each pod.

    The processes find each other through the operator's variables.
    """

    def starter(interpreter: str) -> list[str]:
        waits = FRAMEWORKS[spec.framework].waits_for_master_name
        return python_command("start_alone", "wait" if waits else "start", interpreter=interpreter)

    def start(own: RunSpec, _: RoleName) -> Start:
        steps = command_text(own).training if launch_of(own) != "none" else []
        words = command_words(own, starter, steps) if steps else command_words(own)
        return Start(supervised(own, words), port_name=JOB_KINDS[kind_of(spec)].port_name)

    return operator_spec(spec, context, start)
