"""The reasons why a run can wait or fail, and the fix for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    """Names why a run waits or has failed. The values are stored in `Run` objects and printed by `why --json`."""

    STARTING = "starting"
    ORDER = "order"
    QUOTA = "quota"
    GPUS = "gpus"
    ROOM = "room"
    AUTOSCALER = "autoscaler"
    TOO_LARGE = "too-large"
    PLACEMENT = "placement"
    IMAGE = "image"
    VOLUME = "volume"
    FULL = "full"
    SETTINGS = "settings"
    MEMORY = "memory"
    EXIT = "exit"
    STALLED = "stalled"
    BAD_GPU = "bad-gpu"
    FAULTY_HOST = "faulty-host"
    CUDA = "cuda"
    IDLE_GPUS = "idle-gpus"
    IDLE_LIMIT = "idle-limit"
    LOCAL_DATA = "local-data"
    PREEMPTED = "preempted"
    NEVER_JOINED = "never-joined"
    NO_GROUP = "no-group"
    NOT_KEPT = "not-kept"
    OLD_INPUT = "old-input"
    FEDERATION = "federation"
    NODE_LOST = "node-lost"
    REMOVED = "removed"
    DEADLINE = "deadline"
    STOPPED = "stopped"
    SUSPENDED = "suspended"
    OPERATOR = "operator"
    QUEUE_DOWN = "queue-down"
    CONTROLLER = "controller"


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    message: str
    is_permanent: bool = False
    """Whether the problem stays however long the run waits."""
    last_lines: Sequence[str] = ()


HOST_FAULTS = (Cause.NODE_LOST, Cause.REMOVED, Cause.BAD_GPU, Cause.FAULTY_HOST)
"""The causes that are not the run's own fault. The run restarts after them, and spends none of its retries."""

_RERUN = "`trainyard rerun {run}`"
_RESUME = "`trainyard rerun {run} --resume` goes on from its files"
FIXES = {
    Cause.STARTING: "None is needed yet. Ask again in a moment.",
    Cause.ORDER: "The run starts by itself when that earlier run has finished.",
    Cause.QUOTA: "The run starts in its turn. To start sooner, raise its `priority`, or stop a run ahead of it.",
    Cause.GPUS: "The run starts when the GPUs are free. To start now, stop a run that holds them, or lower `gpus`.",
    Cause.ROOM: "It starts by itself when there is room. To start now, end another run, or ask for less.",
    Cause.AUTOSCALER: "The run starts when new hosts join. If none do, check the node pools' sizes and quotas.",
    Cause.TOO_LARGE: "Lower `nodes`, `gpus`, `cpu` or `memory`, or add hosts.",
    Cause.PLACEMENT: "Correct the selector or add a toleration under `pod`, or change the hosts' labels or taints.",
    Cause.IMAGE: "Correct `image`. For a private registry, add a login under `trainyard:registries`.",
    Cause.VOLUME: "Correct the name under `volumes`, `output` or `pod`, or bring the volume up on that host.",
    Cause.FULL: "Make room with `trainyard data rm`, or add disk. If the run has failed, rerun it with `--resume`.",
    Cause.SETTINGS: "Correct the declaration, or create what it names. Then run `pulumi up`.",
    Cause.MEMORY: "Raise `memory`, which also counts /dev/shm, or use smaller batches. Then run `pulumi up`.",
    Cause.EXIT: f"Correct the code, and run {_RERUN}. Add `--resume` to go on from the run's files.",
    Cause.STALLED: f"The stack traces show what each rank waits for. Correct that and {_RERUN}, or raise `stall`.",
    Cause.BAD_GPU: f"`trainyard status` shows that host, and new runs keep off it. {_RESUME}.",
    Cause.FAULTY_HOST: "`trainyard status` says what that host needs. A run that waits starts when it is back.",
    Cause.CUDA: "`trainyard doctor` examines the hosts. If they are sound, take an image that fits their GPUs.",
    Cause.IDLE_GPUS: "Check that the script uses the GPU and the image has CUDA. If it needs no GPU, drop `gpus`.",
    Cause.IDLE_LIMIT: f"`trainyard logs {{run}}` may show why the GPUs were idle. Then {_RESUME}.",
    Cause.LOCAL_DATA: "Use a volume that all hosts share. To take one host's part, set a `nodeSelector` under `pod`.",
    Cause.PREEMPTED: f"Raise its `priority`, or its team's quota. Then {_RESUME}.",
    Cause.NEVER_JOINED: "See what that rank does before it joins: `trainyard logs {run}`. Every rank must join.",
    Cause.NO_GROUP: "To train one model, every rank must call `init_process_group`. For separate work, use `batch`.",
    Cause.NOT_KEPT: f"`trainyard get {{run}}` fetches what was kept. Make room, or write less, then {_RERUN}.",
    Cause.OLD_INPUT: f"When the earlier runs have finished, {_RERUN} trains on their new output.",
    Cause.FEDERATION: "The run goes on when the others connect. Check that they run, and can reach the coordinator.",
    Cause.NODE_LOST: f"Bring the host back, or do without it. {_RESUME}.",
    Cause.REMOVED: f"Find out who or what removed the pod or the job. Then {_RESUME}.",
    Cause.DEADLINE: f"Raise `deadline`, and run `pulumi up`. Then {_RESUME}.",
    Cause.STOPPED: f"{_RESUME}. Without `--resume`, it starts anew.",
    Cause.SUSPENDED: "Take `suspend` out of the stack file, and run `pulumi up`.",
    Cause.OPERATOR: "See `kubectl get deployment,pods -n kubeflow`. The run goes on when the operator is back.",
    Cause.QUEUE_DOWN: "See `kubectl get deployment,pods -n kueue-system`. The run joins the queue when Kueue is back.",
    Cause.CONTROLLER: "See `kubectl get deployment,pods -n trainyard-system`. Pods that run go on training meanwhile.",
}
