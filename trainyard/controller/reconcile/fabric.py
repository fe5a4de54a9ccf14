"""Sends a GPU job of several pods to the hosts with RDMA, and gives it their adapters."""

import copy
from dataclasses import dataclass

from trainyard.common.api.job_kinds import JOB_KINDS, PodSet, pod_sets
from trainyard.common.api.run import FABRIC_LABEL, GPU, NCCL_SETTINGS, RUN_LABEL, TRY_ANNOTATION, host_port
from trainyard.common.diagnose.capacity import too_large
from trainyard.common.diagnose.nodes import Nodes, unschedulable_reason
from trainyard.common.kube.kinds import Object

_SETTINGS = "trainyard-nccl"
# This variable makes NVIDIA's runtime add /dev/infiniband.
_ADAPTERS = {"NVIDIA_MOFED": "enabled"}
# With these variables NCCL logs which network it uses, in a few dozen lines.
_NCCL_LOGGING = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT"}
BY_SOCKETS = (
    "NCCL found no adapter that it can use. The image needs libibverbs and its providers, "
    "and the host's `adapters` must be up."
)


@dataclass(frozen=True)
class FabricJob:
    job: Object
    on_fabric: bool = False
    fallback: str = ""


def with_fabric(job: Object, nodes: Nodes, may_use_host_network: bool = True) -> FabricJob:
    """Returns the job set up for RDMA if it can use that. Otherwise returns it unchanged, with any reason to show."""
    if not (
        _may_use_fabric(job) and any(FABRIC_LABEL in node["metadata"].get("labels", {}) for node in nodes.values())
    ):
        return FabricJob(job)
    if not may_use_host_network:
        return FabricJob(job, fallback="the fabric is in the hosts' network, and its team lacks `host_network`.")
    moved = copy.deepcopy(job)
    for pods in _with_gpus(moved):
        _attach(pods.template["spec"], moved)
    specs = [pods.template["spec"] for pods in _with_gpus(moved)]
    if any(all(unschedulable_reason(node, spec) for node in nodes.values()) for spec in specs):
        return FabricJob(job, fallback="none of the hosts that it may use has `rdma`.")
    if too_large(moved, nodes) or too_large(_as_one_role(moved), nodes):
        return FabricJob(
            job, fallback="on the fabric each pod needs a host of its own, and too few with `rdma` fit it."
        )
    return FabricJob(moved, on_fabric=True)


def _with_gpus(job: Object) -> list[PodSet]:
    return [pods for pods in pod_sets(job) if GPU in _main_container(pods).get("resources", {}).get("limits", {})]


def _main_container(pods: PodSet) -> Object:
    container: Object = pods.template["spec"]["containers"][0]
    return container


def _may_use_fabric(job: Object) -> bool:
    """Returns whether the job has several GPU pods that communicate, and has not opted out.

    A run opts out with `defaults: false`, `disable_ib`, or an `rdma` of its own, which shows as a capability.
    """
    is_as_written = TRY_ANNOTATION in job["metadata"].get("annotations", {})
    containers = [_main_container(pods) for pods in _with_gpus(job)]
    disables_ib = any({"name": "NCCL_IB_DISABLE", "value": "1"} in each.get("env", []) for each in containers)
    has_own = any(
        "IPC_LOCK" in each.get("securityContext", {}).get("capabilities", {}).get("add", []) for each in containers
    )
    is_distributed = job["kind"] != "Job" and sum(pods.count for pods in _with_gpus(job)) > 1
    return is_distributed and not (is_as_written or disables_ib or has_own)


def _attach(pod: Object, job: Object) -> None:
    """Gives the pod RDMA. It uses the host's network, which has IPoIB's addresses and the interface RoCE needs."""
    container = pod["containers"][0]
    pod |= {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}
    pod.setdefault("nodeSelector", {})[FABRIC_LABEL] = "true"
    pod.setdefault("volumes", []).append({"name": _SETTINGS, "hostPath": {"path": NCCL_SETTINGS, "type": "File"}})
    # NCCL reads this file for the settings that the environment does not give.
    mount = {"name": _SETTINGS, "mountPath": "/etc/nccl.conf", "readOnly": True}
    container.setdefault("volumeMounts", []).append(mount)
    own = {entry["name"] for entry in container.setdefault("env", [])}
    variables = _ADAPTERS | ({} if "NCCL_DEBUG" in own else _NCCL_LOGGING)
    container["env"] += [{"name": name, "value": value} for name, value in variables.items() if name not in own]
    port_name = next(kind.port_name for kind in JOB_KINDS.values() if kind.name == job["kind"])
    if port_name and all(port.get("name") != port_name for port in container.setdefault("ports", [])):
        port = host_port(job["metadata"]["namespace"], job["metadata"]["labels"][RUN_LABEL])
        container["ports"].append({"name": port_name, "containerPort": port})


def _as_one_role(job: Object) -> Object:
    """Returns the GPU pods as one role, for `too_large`. Roles share a port, so they cannot share a host either."""
    sets = _with_gpus(job)
    least = min(sets, key=lambda pods: int(_main_container(pods)["resources"]["limits"][GPU]))
    template = {"spec": least.template["spec"] | {"restartPolicy": "Never"}}
    return {"kind": "Job", "spec": {"parallelism": sum(pods.count for pods in sets), "template": template}}
