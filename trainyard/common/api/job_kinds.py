"""The kinds of Kubernetes job that a run can become, and the structure that they share."""

from dataclasses import dataclass
from typing import Any

_OPERATOR = "kubeflow.org/v1"


@dataclass(frozen=True)
class JobKind:
    api_version: str
    name: str
    replicas_key: str = ""
    port_name: str | None = None


JOB_KINDS = {
    "batch": JobKind("batch/v1", "Job"),
    "jax": JobKind(_OPERATOR, "JAXJob", "jaxReplicaSpecs", "jaxjob-port"),
    "mpi": JobKind(_OPERATOR, "MPIJob", "mpiReplicaSpecs"),
    "paddle": JobKind(_OPERATOR, "PaddleJob", "paddleReplicaSpecs", "master"),
    "pytorch": JobKind(_OPERATOR, "PyTorchJob", "pytorchReplicaSpecs", "pytorchjob-port"),
    "tensorflow": JobKind(_OPERATOR, "TFJob", "tfReplicaSpecs", "tfjob-port"),
    "xgboost": JobKind(_OPERATOR, "XGBoostJob", "xgbReplicaSpecs", "xgboostjob-port"),
}
"""The keys are the values of a framework's `job_kind`."""

_RANK_ORDER = ("chief", "master", "worker", "ps", "evaluator", "launcher")


@dataclass(frozen=True)
class PodSet:
    """Describes the pods of one role in a job."""

    role: str
    count: int
    template: dict[str, Any]
    restart: str
    is_required: bool
    """Whether the job's success depends on these pods. Servers and idle workers never end by themselves."""


def pod_sets(job: dict[str, Any]) -> list[PodSet]:
    """Returns the job's pods grouped by role, in the order of their node ranks."""
    spec, kind = job["spec"], job["kind"]
    if kind == "Job":
        at_once = min(spec.get("parallelism", 1), spec.get("completions", spec.get("parallelism", 1)))
        return [
            PodSet("worker", at_once, spec["template"], spec["template"]["spec"]["restartPolicy"], is_required=True)
        ]
    key = next(each.replicas_key for each in JOB_KINDS.values() if each.name == kind)
    default_restart = "OnFailure" if kind in ("PyTorchJob", "PaddleJob") else "Never"
    serving = {"MPIJob": ["worker"], "PaddleJob": ["master"], "TFJob": ["ps"]}.get(kind, [])
    if {"chief", "ps"} <= {name.lower() for name in spec[key]}:  # TensorFlow's workers then wait for the chief's steps
        serving.append("worker")
    sets = [
        PodSet(
            role=name.lower(),
            count=replicas.get("replicas", 0 if (kind, name) == ("MPIJob", "Worker") else 1),
            template=replicas["template"],
            restart=replicas.get("restartPolicy") or default_restart,
            is_required=name.lower() not in serving or len(spec[key]) == 1,
        )
        for name, replicas in spec[key].items()
    ]
    # Paddle's masters are servers, and so come after its workers.
    return sorted(sets, key=lambda each: (kind == "PaddleJob" and not each.is_required, _RANK_ORDER.index(each.role)))


def min_pods(job: dict[str, Any]) -> int:
    """Returns the fewest pods with which the job trains: all of them, unless it is elastic."""
    wanted = sum(each.count for each in pod_sets(job))
    elastic = job["spec"].get("elasticPolicy", {}) if job["kind"] == "PyTorchJob" else {}
    return int(min(wanted, elastic.get("minReplicas", wanted)))


def restarts_pods(job: dict[str, Any]) -> bool:
    """Returns whether a failed pod may be started again. If so, only the job's own conditions show a failure."""
    may_replace = job["kind"] == "Job" and job["spec"].get("backoffLimit") != 0
    return may_replace or any(each.restart != "Never" for each in pod_sets(job))
