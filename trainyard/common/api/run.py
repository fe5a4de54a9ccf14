"""The `Run` object, as clients and the controller both see it.

Clients write `spec` and the controller writes `status`. Only a higher `spec.attempt` ever starts training.
"""

import hashlib
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

DOMAIN = "trainyard.internal"
REGISTRY = f"registry.{DOMAIN}"
"""This name is never resolved. containerd maps it to the cluster's registry, so references survive a new address."""
REPOSITORY = f"{REGISTRY}/trainyard"
PUSH_PORT = 5001
HELPER_TAG = "helper"
HELPER_REFERENCE = f"{REPOSITORY}/debian:{HELPER_TAG}"
"""The image for init containers. Its tag is fixed, so that runs declared with any release find it."""
PYTHON_TAG = "python"
PYTHON_REFERENCE = f"{REPOSITORY}/controller:{PYTHON_TAG}"
"""The image for containers that need Python. Its tag is fixed too."""
SUPERVISOR_TAG = "1"
SUPERVISOR_REFERENCE = f"{REPOSITORY}/supervisor:{SUPERVISOR_TAG}"
"""A placeholder, which the controller replaces with the supervisor image of its own release."""
PROTOCOL = 4
"""The version of this API. The store reports it, and a run's spec holds its client's version, or none for version 1."""
API_VERSION = f"{DOMAIN}/v1"
RUN_LABEL = f"{DOMAIN}/run"
ATTEMPT_ANNOTATION = f"{DOMAIN}/attempt"
"""On pods: names the attempt's output folder."""
FIRST_RANK_ANNOTATION = f"{DOMAIN}/first-rank"
"""On pods: the node rank of the first pod of their role."""
RENDEZVOUS_ANNOTATION = f"{DOMAIN}/meets"
"""On pods that wait for the master by themselves, and so need no init container for that."""
TRY_ANNOTATION = f"{DOMAIN}/try"
"""On jobs that are named after their run (`keepsName`): tells one try's job from the next."""
ROLE_LABEL = "training.kubeflow.org/replica-type"
INDEX_LABEL = "training.kubeflow.org/replica-index"
BATCH_INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
JOBSET_LABEL = "jobset.sigs.k8s.io/jobset-name"
JOBSET_INDEX_LABEL = "jobset.sigs.k8s.io/job-index"
CONTROL_LABEL = "node-role.kubernetes.io/control-plane"
SIMULATED_GPUS_LABEL = f"{DOMAIN}/simulated-gpus"
FABRIC_LABEL = f"{DOMAIN}/rdma"
YARN_LABEL = f"{DOMAIN}/yarn"
"""On the nodes that belong to YARN, and on the pods that watch a YARN application."""
YARN_TAG_VARIABLE = "TRAINYARD_YARN_MARK"
"""Holds a prefix. The prefix and a Job's uid tag that Job's YARN applications, since clusters may share a YARN."""
NCCL_SETTINGS = "/etc/trainyard/nccl.conf"
"""The NCCL configuration file on hosts with RDMA."""
VOLUMES_ANNOTATION = f"{DOMAIN}/volumes"
"""On nodes, as JSON: `missing`, `stale`, `silent` or `full` for each volume that is unhealthy there."""
HOSTS_ANNOTATION = f"{DOMAIN}/hosts"
"""On the claim of a `hostpath` volume: the hosts that have the volume, separated by commas."""
OWNER_ANNOTATION = f"{DOMAIN}/volume-owner"
PREPARING_CONTAINER = "trainyard"
PULL_CONTAINER = "trainyard-pull"
SHARD_CONTAINER = "trainyard-shard"
"""This init container's termination message is a hash of the data set as its pod saw it."""
GPU = "nvidia.com/gpu"
NPU = "huawei.com/Ascend910"
VISIBLE_GPUS = "NVIDIA_VISIBLE_DEVICES"
VISIBLE_NPUS = "ASCEND_VISIBLE_DEVICES"
"""By these two variables, the vendors' runtimes choose the devices that a container gets."""
SYSTEM_NAMESPACE = "trainyard-system"
CONTROLLER_NAME = "trainyard-controller"
"""The name of the controller's Deployment, and of the Service of its store."""

# A pod's Service is named JOB-ROLE-INDEX, and may have 63 characters.
_LONGEST_STEM = 38
# Below the kernel's ephemeral ports, and below the ports of NodePort Services.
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
    """Relative to the volume's root."""


class Spec(TypedDict):
    owner: str
    project: NotRequired[str]
    """The id of the owner's project. Runs of release 0.1.0 get it at the next `up`."""
    person: NotRequired[str]
    """Who submitted this attempt."""
    attempt: int
    fingerprint: str
    codeDigest: str
    job: dict[str, Any]
    after: list[str]
    retries: int
    deadlineSeconds: int
    """0 means no deadline."""
    output: NotRequired[Output]
    stoppedAttempt: NotRequired[int]
    suspend: NotRequired[bool]
    priority: NotRequired[str]
    stallSeconds: NotRequired[int]
    holdSeconds: NotRequired[int]
    inputs: NotRequired[dict[str, str]]
    """Maps an environment variable to the run whose output folder it names."""
    resumeFrom: NotRequired[str]
    """The run to resume from. It must have ended, but need not have succeeded."""
    resumesItself: NotRequired[bool]
    """Whether the run's `resume_from` names the run itself."""
    resumes: NotRequired[bool]
    """Whether this attempt was started by `rerun --resume`."""
    ports: NotRequired[list[int]]
    keepsName: NotRequired[bool]
    """Whether the job has the run's own name, because its manifest may refer to its pods by name."""
    door: NotRequired[dict[str, int]]
    """The `port` and `nodePort` of a federation coordinator's Service."""
    codeFolder: NotRequired[str]
    """Relative to the owner's project."""
    ship: NotRequired[list[str]]
    protocol: NotRequired[int]
    settings: NotRequired[dict[str, Any]]
    """The run's keys as a stack file has them, with no secret's value. The controller does not read them."""
    history: NotRequired[list[dict[str, Any]]]
    """What the last few attempts before this one were submitted with, oldest first."""
    origin: NotRequired[dict[str, Any]]
    """For a one-off run: the `folder` that it was started in, and the keys that were `written` for it."""
    savedIn: NotRequired[dict[str, str]]
    """For a one-off run: the `owner` and the `project` of the stack whose next `up` adopts it."""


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
    """How many tries ended through no fault of the run, preemptions included."""
    preemptions: int
    restarts: int
    """How many tries ended by a lost host, an eviction or a failed GPU."""
    replacedPods: int
    """How many pods of this try the operator has replaced."""
    folders: list[str]
    """The names that the attempt's folders have had, oldest first. They move when a lost host may still write there."""
    hasLostPods: bool
    """Whether pods may still run on a lost host, so that the next try needs new folders."""
    hostsByRank: dict[str, str]
    """The host of each node rank, if the run's data is on a `hostpath` volume of several hosts."""
    earlierHosts: dict[str, str]
    """The same for the attempt that this one goes on from."""
    state: str
    message: str
    cause: str
    """The `Cause` that the message describes."""
    stuck: bool
    """Whether the message names a problem that waiting will not solve."""
    jobUid: str
    onTrainer: bool
    """Whether this try's job is a TrainJob."""
    images: dict[str, str]
    """Maps image references in the job to the images that the run's team has built."""
    pods: list[Placement]
    """The pods that have started, in the order of their ranks."""
    submittedAt: str
    startedAt: str
    runningSince: str
    """When this try began to run. `secondsRun` holds the running time of earlier tries."""
    secondsRun: int
    failingSince: str
    stalledSince: str
    hasStacks: bool
    """Whether the store has the stack traces of the last try that stalled."""
    finishedAt: str
    lastFailure: str
    """The failure that caused the last retry or restart."""
    heldUntil: str
    asksForHostsAt: str
    """When a run that waited in vain for an autoscaler's hosts may create its pods without room again."""
    autoscalerSaid: str
    onFabric: bool
    """Whether this try was sent to hosts with RDMA."""
    fallback: str
    """Why this try uses TCP, although the cluster has hosts with RDMA."""
    idleGpus: str
    """Says where this try holds GPUs that nothing uses."""
    idleSince: str
    """Since when none of this try's GPUs has done work."""
    released: bool
    """Whether the attempt has ended and none of its pods still runs."""
    output: Output
    files: Output
    """Where the attempt's working folder is kept."""
    filesInStore: bool
    """Whether the working folder is kept in the controller's store, since there is no usable shared volume."""
    unwritable: list[str]
    """The shared volumes that cannot hold the working folder, because the run may not write there."""
    group: str
    """What is wrong with the process group of the run's ranks."""
    inputs: dict[str, Output]
    inputFiles: list[Output]
    """The working folders of the runs in `inputs`. Their output folders may hold links to those."""
    results: dict[str, Any]
    metrics: dict[str, float | str]
    """The latest value of each metric."""
    lastLines: list[str]


def status_of(run: dict[str, Any]) -> Status:
    """Returns the status of the current attempt, which is `Waiting` until the controller has seen that attempt."""
    status: Status = run.get("status", {})
    attempt = run["spec"]["attempt"]
    return status if status.get("attempt") == attempt else {"attempt": attempt, "state": State.WAITING}


def has_ended(run: dict[str, Any]) -> bool:
    """Returns whether the current attempt has succeeded, failed or been stopped."""
    return status_of(run)["state"] in ENDED


def is_training(run: dict[str, Any]) -> bool:
    """Returns whether the attempt has started and not ended, so that ending it now would throw work away."""
    return not has_ended(run) and "startedAt" in status_of(run)


def operator_of(run: dict[str, Any]) -> str | None:
    """Returns the name of the operator Deployment that manages the run's current job, or None if none does."""
    status = status_of(run)
    if "jobUid" not in status or status.get("released") or run["spec"]["job"]["kind"] == "Job":
        return None
    return "trainer" if status.get("onTrainer") else "training-operator"


def wait_for_dns_command(host: str) -> list[str]:
    """Returns a command for the helper image that waits until the host name resolves."""
    return ["sh", "-c", f"trap 'exit 1' TERM; until getent hosts {host}; do sleep 0.2; done"]


def lead_pod(pods: list[Placement]) -> Placement:
    """Returns the pod that runs the command first, or alone: the MPI launcher, or else the lowest rank."""
    return next((pod for pod in pods if pod["role"] == "launcher"), pods[0])


def name_prefix(run_name: str) -> str:
    """Returns the run's name as a prefix for object names. A long name is cut, and ends in a hash."""
    if len(run_name) <= _LONGEST_STEM:
        return run_name
    return f"{run_name[: _LONGEST_STEM - 9]}-{hashlib.sha256(run_name.encode()).hexdigest()[:8]}"


def job_name(run_name: str, attempt: int, tries_before: int) -> str:
    """Returns the name of the job of one try."""
    return f"{name_prefix(run_name)}-{attempt}-{tries_before}"


def host_port(namespace: str, run_name: str) -> int:
    """Returns a host port from a hash of the run's name. If two runs get the same, the scheduler keeps them apart."""
    digest = hashlib.sha256(f"{namespace}/{run_name}".encode()).hexdigest()
    return _HOST_PORTS[int(digest, 16) % len(_HOST_PORTS)]


def folder_name(status: Status) -> str:
    """Returns the name that the attempt's folders have on their volume."""
    return status.get("folders", [status["attemptName"]])[-1]


def hosts_by_rank(status: Status) -> dict[str, str]:
    """Returns the host on which each node rank of the attempt ran."""
    return status.get("hostsByRank") or {str(each["rank"]): each["node"] for each in status.get("pods", [])}
