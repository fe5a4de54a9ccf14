"""Which pods a run has."""

from trainyard.spec.derive.launch import launch_of, processes_of
from trainyard.spec.frameworks import FRAMEWORKS
from trainyard.spec.run import PodSettings, Role, RoleName, RunSpec

# In the order of their node ranks.
ROLES: dict[str, tuple[RoleName, ...]] = {
    "batch": ("worker",),
    "pytorch": ("master", "worker"),
    "paddle": ("worker", "master"),
    "tensorflow": ("chief", "master", "worker", "ps", "evaluator"),
    "jax": ("worker",),
    "xgboost": ("master", "worker"),
    "mpi": ("worker", "launcher"),
}
_OVERRIDDEN = (*(key for key in PodSettings.model_fields if key not in ("env", "pod")), "gpus", "npus")


def kind_of(spec: RunSpec) -> str:
    """Returns the run's kind of job. `launch: once` needs an MPIJob, whose launcher can reach the other pods."""
    return "mpi" if spec.launch == "once" else FRAMEWORKS[spec.framework].job_kind


def pod_counts(spec: RunSpec) -> dict[RoleName, int]:
    """Returns the number of pods of each role that has any."""
    kind = kind_of(spec)
    counts = {role: int(role in spec.roles or role == "launcher") for role in ROLES[kind]}
    master_is_a_node = kind in ("pytorch", "xgboost")
    if master_is_a_node:
        counts["master"] = 0 if spec.elastic else 1
    given = {name: role.nodes for name, role in spec.roles.items() if role.nodes is not None and name in counts}
    counts["worker"] = spec.nodes - ((counts | given)["master"] if master_is_a_node else 0)
    return {role: count for role, count in (counts | given).items() if count > 0}


def is_server_role(kind: str, role: RoleName) -> bool:
    """Returns whether the role is a launcher or a parameter server (Paddle's `master`), which inherit no GPUs."""
    return role in ("launcher", "ps") or (kind, role) == ("paddle", "master")


def for_role(spec: RunSpec, role: RoleName) -> RunSpec:
    """Returns the run's settings with the role's overrides. The `pod` overlays apply in turn, so are not merged."""
    changes: dict[str, object] = {"gpus": 0, "npus": 0, "rdma": None} if is_server_role(kind_of(spec), role) else {}
    if role == "launcher":
        changes |= {"cpu": None, "memory": None}
    own: Role | None = spec.roles.get(role)
    if own:
        changes |= {key: value for key in _OVERRIDDEN if (value := getattr(own, key)) is not None}
        changes["env"] = spec.env | own.env
    return spec.model_copy(update=changes) if changes else spec


def training_pods(spec: RunSpec) -> dict[RoleName, int]:
    """Returns the number of pods of each role that trains, so without servers, launchers and evaluators."""
    counts, kind = pod_counts(spec), kind_of(spec)
    return {role: count for role, count in counts.items() if role != "evaluator" and not is_server_role(kind, role)}


def ranks_in_pod(spec: RunSpec, role: RoleName) -> int:
    """Returns how many ranks each pod of the role gets: its processes with `per-gpu`, and otherwise one."""
    own = for_role(spec, role)
    if launch_of(for_role(spec, "launcher") if kind_of(spec) == "mpi" else own) != "per-gpu":
        return 1
    return processes_of(own)


def has_several_ranks_in_a_pod(spec: RunSpec) -> bool:
    """Returns whether a pod has several ranks, or the run is elastic. Every pod then needs a launcher."""
    return bool(spec.elastic) or rank_count(spec) > sum(training_pods(spec).values())


def states_its_ranks(spec: RunSpec) -> bool:
    """Returns whether `gpus`, `npus` or `processes` fix the ranks in a pod. If not, a launcher's flags may."""
    return bool(spec.processes) or any((own := for_role(spec, role)).gpus or own.npus for role in training_pods(spec))


def rank_count(spec: RunSpec) -> int:
    """Returns the ranks that the run's GPUs or `processes` make in all, however they are started."""
    return sum(count * processes_of(for_role(spec, role)) for role, count in training_pods(spec).items())
