"""The contract between the client that renders a job, the controller, and the supervisor in a pod.

Plans are stored in `Run` objects, so the supervisor of every later release must still be able to read them.
"""

from typing import NotRequired, TypedDict

OWN_FOLDER = "/trainyard"
"""The folder in a pod that holds the code and trainyard's own files."""
SUPERVISOR_FOLDER = f"{OWN_FOLDER}/supervisor"
SUPERVISOR = f"{SUPERVISOR_FOLDER}/trainyard"
CODE = f"{OWN_FOLDER}/code"
KEPT = f"{OWN_FOLDER}/kept"
"""The attempt's folder of kept files. It is on a volume, if the cluster has one."""
TOP = f"{OWN_FOLDER}/top"
"""Where the init container mounts the whole volume that holds `KEPT`."""
ENDING_FILE = f"{OWN_FOLDER}/ending"
"""The container's termination message file. The supervisor writes an `Ending` to it."""
IMAGE_NOTES = "/usr/share/trainyard"
"""The folder, in an image built with `requirements`, that holds what the build resolved and compiled."""

PLAN_VARIABLE = "TRAINYARD_PLAN"
TRY_VARIABLE = "TRAINYARD_TRY"
STORE_VARIABLE = "TRAINYARD_STORE"
"""Holds the URL at which the attempt's files are kept. The controller sets it on a cluster with no shared volume."""
CODE_VOLUME = "trainyard-code"
KEPT_VOLUME = "trainyard-kept"
"""In a job with no `output`, the controller puts a shared volume in the place of this one."""

GROUP_MARK = "trainyard-group"
"""A log line with this mark holds a `GroupReport`."""
EVENT_MARK = "trainyard-event"
"""A log line with this mark holds the values of one step from a TensorBoard file."""

LONG_LOG_MARK = "trainyard-long-log"
"""A line that a pod repeats once it has printed so much that the kubelet may have dropped the start."""
IDLE_SECONDS = 600
"""How long GPUs do no work before they count as idle. Loading data may take minutes."""
GPUS_UNUSED = "trainyard: no process in this pod has started CUDA, so its GPUs are idle."
GPUS_USED = "trainyard: a process in this pod has now started CUDA."
GPUS_QUIET = f"trainyard: this pod's GPUs have done no work for {IDLE_SECONDS // 60} minutes."
GPUS_BUSY = "trainyard: this pod's GPUs work again."
"""The supervisor writes these four lines for people, and the controller reads them too."""
SIGNALLED = "signalled"
"""The cause in the `Ending` of a container that got SIGTERM."""
MOST_STORED_BYTES = 2**30
MOST_STORED_FILES = 10_000


class Group(TypedDict):
    """Describes the ranks of a PyTorch run, as one of its pods sees them."""

    pods: int
    ranks: int
    """The number of ranks in this pod."""
    size: int
    """The number of ranks in all pods."""
    sized: bool
    """The run states its ranks, by `gpus`, `npus` or `processes`. If it does not, a launcher's flags may."""
    per_node: bool
    """The run has `launch: per-node`, so a group of one rank for each pod is right too."""
    python: bool
    """The command is known to start Python, so a group is expected even if PyTorch is never imported."""
    elastic: bool
    meets: bool
    """The pods wait for each other before any of them starts its command."""
    script: NotRequired[str]
    """The file or module that a shell script starts with plain `python`. It is started once for each rank."""


class Plan(TypedDict, total=False):
    """Tells the supervisor what to do in the run's main container."""

    folder: str
    env: dict[str, str]
    """Variables whose values name other variables, in the order in which they can be set."""
    hold: int
    """Seconds for which the pod stays after a failure."""
    keeps: bool
    """The supervisor keeps the files that the command writes."""
    leads: bool
    """The first pod of this role reads the event files that all pods see."""
    group: Group
    audits: bool
    """A shell script may hide that the training failed, so the supervisor checks."""


class Preparation(TypedDict, total=False):
    """Tells the supervisor what to do in the init container. Paths on the volume are relative to `TOP`."""

    folder: str
    name: str
    code: bool
    keeps: bool
    output: bool
    resume_from: str
    folders: list[tuple[str, str, bool]]
    """For each mount with a `folder`: the volume, the folder, and whether it must exist already."""


class Try(TypedDict, total=False):
    """Holds what the controller tells the supervisor about one try."""

    name: str
    """The number of retries before it, a dash, and the number of other tries before it."""
    role: str
    required: int
    """How many pods must succeed for the run to succeed, if this pod is one of them."""
    folders: list[str]
    """The names that the attempt's folders have had, if they have moved. The last is the present one."""
    resumes: bool
    """The folders start with the files of the run's last attempt."""
    secrets: list[str]
    """The variables whose values are masked in the log."""
    writable: list[str]
    """The paths at which the container may write on a volume."""
    gpus: bool
    """The container asks for GPUs."""
    hostNetwork: bool
    software: str
    """The URL in the store to which each pod sends a `Software`."""


class Software(TypedDict):
    driver: str
    """The version of the host's NVIDIA driver, if the pod has GPUs."""
    packages: dict[str, str]
    """The versions of the Python packages, which only a run's first pod reports."""


class GroupReport(TypedDict):
    state: str
    """`alone`, `joining` or `joined`."""
    size: int
    """The world size of the group that the pod's ranks have joined, or 0."""
    wanted: list[int]
    """The acceptable world sizes, with the declared one first. If the list is empty, any size is acceptable."""


class Ending(TypedDict):
    cause: str
    message: str


def output_folder(run_name: str) -> str:
    """Returns the folder, below a volume's top, in which each attempt has its `$TRAINYARD_OUTPUT`."""
    return f"runs/{run_name}"


def kept_folder(run_name: str) -> str:
    """Returns the folder, below a volume's top, in which each attempt has its working folder.

    It is hidden, since it may lie on a volume whose top is a data set.
    """
    return f".trainyard/runs/{run_name}"
