"""The `Run` object, as clients and the controller both see it.

Clients write `spec` and the controller writes `status`. Only a higher `spec.attempt` ever starts training.
"""

import hashlib
import json
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

from trainyard.common.api.job_kinds import pod_sets

DOMAIN = "trainyard.internal"
REGISTRY = f"registry.{DOMAIN}"
"""Never looked up: containerd maps it to the cluster's registry, so references survive a new address."""
REPOSITORY = f"{REGISTRY}/trainyard"
PUSH_PORT = 5001
HELPER_TAG = "helper"
HELPER_REFERENCE = f"{REPOSITORY}/debian:{HELPER_TAG}"
"""For init containers. Its tag is fixed, so that runs declared with any release find it."""
PYTHON_TAG = "python"
PYTHON_REFERENCE = f"{REPOSITORY}/controller:{PYTHON_TAG}"
"""For containers that need Python. Its tag is fixed too."""
SUPERVISOR_TAG = "1"
SUPERVISOR_REFERENCE = f"{REPOSITORY}/supervisor:{SUPERVISOR_TAG}"
"""The controller puts its own release's image in the place of this one."""
PROTOCOL = 2
"""The store reports it, and a run's spec holds that of its author. One that has none is of 1."""
API_VERSION = f"{DOMAIN}/v1"
RUN_LABEL = f"{DOMAIN}/run"
ATTEMPT_ANNOTATION = f"{DOMAIN}/attempt"
"""On pods: names the attempt's output folder."""
FIRST_RANK_ANNOTATION = f"{DOMAIN}/first-rank"
"""On pods: the node rank of the first pod of their role."""
MEETS_ANNOTATION = f"{DOMAIN}/meets"
"""On pods whose launcher waits for the master, so that no init container need."""
TRY_ANNOTATION = f"{DOMAIN}/try"
"""On jobs: tells apart those of one run that have the same name."""
ROLE_LABEL = "training.kubeflow.org/replica-type"
INDEX_LABEL = "training.kubeflow.org/replica-index"
BATCH_INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
JOBSET_LABEL = "jobset.sigs.k8s.io/jobset-name"
JOBSET_INDEX_LABEL = "jobset.sigs.k8s.io/job-index"
BAD_GPU_LABEL = f"{DOMAIN}/unhealthy-gpu"
SIMULATED_GPUS_LABEL = f"{DOMAIN}/simulated-gpus"
FABRIC_LABEL = f"{DOMAIN}/rdma"
YARN_LABEL = f"{DOMAIN}/yarn"
"""On the nodes that are YARN's, and on the pods that follow an application there."""
MARK_VARIABLE = "TRAINYARD_YARN_MARK"
"""With a Job's uid after it, it tells which applications are that Job's. Clusters may share a YARN."""
NCCL_SETTINGS = "/etc/trainyard/nccl.conf"
"""On hosts with RDMA."""
VOLUMES_ANNOTATION = f"{DOMAIN}/volumes"
"""On nodes, as JSON: `missing`, `stale`, `silent` or `full` for each volume that is not sound there."""
HOSTS_ANNOTATION = f"{DOMAIN}/hosts"
"""On the claim of a host path, with commas between them."""
OWNER_ANNOTATION = f"{DOMAIN}/volume-owner"
PREPARING_CONTAINER = "trainyard"
PULL_CONTAINER = "trainyard-pull"
SHARD_CONTAINER = "trainyard-shard"
"""Its last message is a hash of the data set as its pod saw it."""
GPU = "nvidia.com/gpu"
NPU = "huawei.com/Ascend910"
SYSTEM_NAMESPACE = "trainyard-system"
CONTROLLER_NAME = "trainyard-controller"
"""Of the controller's Deployment, and of the Service of its store."""

# A pod's Service is named JOB-ROLE-INDEX, and may have 63 characters.
_LONGEST_STEM = 38
# Below the kernel's own ports, and those of NodePort Services.
_HOST_PORTS = range(20_000, 30_000)


class State(StrEnum):
    WAITING = "Waiting"
    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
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
    suspend: NotRequired[bool]
    priority: NotRequired[str]
    stallSeconds: NotRequired[int]
    holdSeconds: NotRequired[int]
    inputs: NotRequired[dict[str, str]]
    """Variable: the run whose output it names."""
    resumeFrom: NotRequired[str]
    """A run that must have ended, in any way."""
    ports: NotRequired[list[int]]
    keepsName: NotRequired[bool]
    """The job is named as the run is, since its own text may name its pods."""
    door: NotRequired[dict[str, int]]
    """The port of a coordinator's Service."""
    codeFolder: NotRequired[str]
    """Relative to the owner's project."""
    ship: NotRequired[list[str]]
    protocol: NotRequired[int]


class Placement(TypedDict):
    pod: str
    uid: str
    node: str
    gpus: int
    simulated: bool
    role: str
    rank: int
    succeeded: NotRequired[bool]


class Status(TypedDict, total=False):
    attempt: int
    attemptName: str
    retry: int
    suspensions: int
    """Tries that ended for no fault of the run's. Preemptions are among them."""
    preemptions: int
    state: str
    message: str
    cause: str
    """The kind of trouble that the message names."""
    stuck: bool
    """The message names an obstacle that waiting will not remove."""
    jobUid: str
    onTrainer: bool
    """This try's job is a TrainJob."""
    images: dict[str, str]
    """Where the run's team has the images that it built, by the references in the job."""
    pods: list[Placement]
    """Those that have started, in the order of their ranks."""
    submittedAt: str
    startedAt: str
    runningSince: str
    """Of this retry. `secondsRun` holds the time of those before it."""
    secondsRun: int
    failingSince: str
    stalledSince: str
    hasStacks: bool
    """The store has those of the last try that stalled."""
    finishedAt: str
    lastFailure: str
    """What the last retry was for."""
    heldUntil: str
    onFabric: bool
    """This try was sent to hosts with RDMA."""
    fallback: str
    """Why it uses TCP, on a cluster that has such hosts."""
    released: bool
    """No pod of the ended attempt is left running."""
    output: Output
    files: Output
    """Where the attempt's working folder is kept."""
    filesInStore: bool
    """It is kept in the store, since the cluster has no shared volume."""
    unwritable: list[str]
    """Shared volumes that were passed over for it."""
    group: str
    """What is wrong with the group of its ranks."""
    inputs: dict[str, Output]
    results: dict[str, Any]
    metrics: dict[str, float | str]
    """The latest of each."""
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


def operator_of(run: dict[str, Any]) -> str | None:
    """The name of the Deployment that looks after the job that it has now."""
    status = status_of(run)
    if "jobUid" not in status or status.get("released") or run["spec"]["job"]["kind"] == "Job":
        return None
    return "trainer" if status.get("onTrainer") else "training-operator"


def wait_for_dns_command(host: str) -> list[str]:
    """A command for the helper's image."""
    return ["sh", "-c", f"trap 'exit 1' TERM; until getent hosts {host}; do sleep 0.2; done"]


def lead_pod(pods: list[Placement]) -> Placement:
    """The pod that runs the command first, or alone."""
    return next((pod for pod in pods if pod["role"] == "launcher"), pods[0])


def stem(run_name: str) -> str:
    if len(run_name) <= _LONGEST_STEM:
        return run_name
    return f"{run_name[: _LONGEST_STEM - 9]}-{hashlib.sha256(run_name.encode()).hexdigest()[:8]}"


def job_name(run_name: str, attempt: int, tries_before: int) -> str:
    return f"{stem(run_name)}-{attempt}-{tries_before}"


def host_port(namespace: str, run_name: str) -> int:
    """Each run has its own. Should two get the same, the scheduler keeps them on different hosts."""
    digest = hashlib.sha256(f"{namespace}/{run_name}".encode()).hexdigest()
    return _HOST_PORTS[int(digest, 16) % len(_HOST_PORTS)]


def mount_path(template: dict[str, Any], volume: str) -> str | None:
    mounts = template["spec"]["containers"][0].get("volumeMounts", [])
    return next((mount["mountPath"] for mount in mounts if mount["name"] == volume and not _is_partial(mount)), None)


def _is_partial(mount: dict[str, Any]) -> bool:
    return "subPath" in mount or "subPathExpr" in mount


def claims_of(pod_spec: dict[str, Any]) -> dict[str, str]:
    """By the names that the pod gives them."""
    volumes = (each for each in pod_spec.get("volumes", []) if "persistentVolumeClaim" in each)
    return {each["name"]: each["persistentVolumeClaim"]["claimName"] for each in volumes}


def job_object(template: dict[str, Any], run_name: str, status: Status, keeps_name: bool) -> dict[str, Any]:
    """The job of one try: the first, a retry, or one after a suspension."""
    job: dict[str, Any] = json.loads(json.dumps(template))  # a copy in which no two places share a value
    own_name = job_name(run_name, status["attempt"], status["retry"] + status.get("suspensions", 0))
    job["metadata"]["name"] = run_name if keeps_name else own_name
    if keeps_name:
        job["metadata"].setdefault("annotations", {})[TRY_ANNOTATION] = own_name
    rank = 0
    for pods in pod_sets(job):
        metadata = pods.template.setdefault("metadata", {})
        metadata.setdefault("labels", {})[RUN_LABEL] = run_name
        marks = {ATTEMPT_ANNOTATION: status["attemptName"], FIRST_RANK_ANNOTATION: str(rank)}
        metadata["annotations"] = metadata.get("annotations", {}) | marks
        rank += pods.count
        for variable, output in status.get("inputs", {}).items():
            path = f"{mount_path(pods.template, output['volume'])}/{output['folder']}".replace("$", "$$")
            pods.template["spec"]["containers"][0].setdefault("env", []).append({"name": variable, "value": path})
    return job
