"""The `Run` object, as clients and the controller both see it.

Clients write `spec` and the controller writes `status`. Only a higher `spec.attempt` ever starts training.
"""

import copy
import hashlib
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

DOMAIN = "trainyard.internal"
API_VERSION = f"{DOMAIN}/v1"
RUN_LABEL = f"{DOMAIN}/run"
ATTEMPT_ANNOTATION = f"{DOMAIN}/attempt"
"""On pods: names the attempt's output folder."""
SIMULATED_GPUS_LABEL = f"{DOMAIN}/simulated-gpus"
GPU = "nvidia.com/gpu"

# A pod's Service is named JOB-worker-INDEX, and may have 63 characters.
_LONGEST_STEM = 38


class State(StrEnum):
    WAITING = "Waiting"
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    STOPPED = "Stopped"


ENDED = (State.SUCCEEDED, State.FAILED, State.STOPPED)


class Output(TypedDict):
    volume: str
    folder: str
    """Below the volume's top."""


class Spec(TypedDict):
    owner: str
    attempt: int
    fingerprint: str
    codeDigest: str
    job: dict[str, Any]
    after: list[str]
    retries: int
    deadlineSeconds: int
    """0 for none."""
    output: NotRequired[Output]
    stoppedAttempt: NotRequired[int]


class Placement(TypedDict):
    pod: str
    uid: str
    node: str
    gpus: int
    simulated: bool


class Status(TypedDict, total=False):
    attempt: int
    attemptName: str
    retry: int
    state: str
    message: str
    stuck: bool
    """The message names an obstacle that waiting will not remove."""
    jobUid: str
    pods: list[Placement]
    """Those that have started, in the order of their ranks."""
    submittedAt: str
    startedAt: str
    runningSince: str
    """Of this retry. `secondsRun` holds the time of those before it."""
    secondsRun: int
    failingSince: str
    finishedAt: str
    released: bool
    """No pod of the ended attempt is left running."""
    output: Output
    results: dict[str, Any]
    lastLines: list[str]


def status_of(run: dict[str, Any]) -> Status:
    """Of the current attempt, which the controller may not have seen yet."""
    status: Status = run.get("status", {})
    attempt = run["spec"]["attempt"]
    return status if status.get("attempt") == attempt else {"attempt": attempt, "state": State.WAITING}


def has_ended(run: dict[str, Any]) -> bool:
    return status_of(run)["state"] in ENDED


def is_training(run: dict[str, Any]) -> bool:
    """Whether ending it now would throw work away."""
    return not has_ended(run) and "startedAt" in status_of(run)


def stem(run_name: str) -> str:
    if len(run_name) <= _LONGEST_STEM:
        return run_name
    return f"{run_name[: _LONGEST_STEM - 9]}-{hashlib.sha256(run_name.encode()).hexdigest()[:8]}"


def job_name(run_name: str, attempt: int, retry: int) -> str:
    return f"{stem(run_name)}-{attempt}-{retry}"


def logs_name(run_name: str, attempt: int) -> str:
    """Of the ConfigMap that holds the end of each pod's log."""
    return f"{stem(run_name)}-logs-{attempt}"


def replica_specs(job: dict[str, Any]) -> list[dict[str, Any]]:
    (by_role,) = (value for key, value in job["spec"].items() if key.endswith("ReplicaSpecs"))
    return list(by_role.values())


def job_object(template: dict[str, Any], run_name: str, status: Status) -> dict[str, Any]:
    job = copy.deepcopy(template)
    job["metadata"]["name"] = job_name(run_name, status["attempt"], status["retry"])
    for replicas in replica_specs(job):
        metadata = replicas["template"].setdefault("metadata", {})
        metadata.setdefault("labels", {})[RUN_LABEL] = run_name
        metadata.setdefault("annotations", {})[ATTEMPT_ANNOTATION] = status["attemptName"]
    return job
