"""Why pods have not started."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from trainyard.common.api.run import GPU, SHARD_CONTAINER
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.nodes import Nodes, unschedulable_reason
from trainyard.common.diagnose.pods import Pod
from trainyard.common.diagnose.volumes import unhealthy_volume

_IMAGE_ERRORS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CONTAINER_ERRORS = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_HOSTS_NAMED = 4

Events = Sequence[dict[str, Any]]
"""Warning events, about any objects."""


def pending_reason(pods: Iterable[Pod], nodes: Nodes, events: Events) -> Diagnosis | None:
    """Returns the most serious reason why one of the pods has not started, or None if all have started."""
    reasons = [_pod_pending_reason(pod, nodes, events) for pod in pods if not pod.has_started]
    return max(reasons, key=lambda each: (each.is_permanent, each.cause != Cause.STARTING), default=None)


def creation_failure(job: dict[str, Any], events: Events) -> Diagnosis | None:
    """Returns why the job's pods or Services could not be created, or None if no event says so."""
    child_events = [each for each in events if job["kind"] == "TrainJob" and _is_part(each["involvedObject"], job)]
    for event in _latest_first([*_events_about(job["metadata"]["uid"], events), *child_events]):
        message = event.get("message", "")
        if "exceeded quota" in message:
            return Diagnosis(Cause.ROOM, f"queued: the namespace's quota is used up. {message}")
        if "forbidden" in message or "is invalid" in message or "FailedValidation" in event.get("reason", ""):
            # An MPI launcher's ServiceAccount is created a moment before its pod.
            return Diagnosis(
                Cause.SETTINGS,
                f"its pods or their Services are refused: {message}",
                is_permanent="-launcher" not in message,
            )
    return None


def is_queued(message: str) -> bool:
    """Returns whether a status message says that the run is queued."""
    return message.startswith("queued")


def _is_part(subject: dict[str, Any], train_job: dict[str, Any]) -> bool:
    pattern = rf"{re.escape(train_job['metadata']['name'])}(-(master|worker)-\d+)?"
    return subject.get("kind") in ("Job", "JobSet") and bool(re.fullmatch(pattern, subject.get("name", "")))


def _events_about(uid: str, events: Events) -> Events:
    return [event for event in events if event["involvedObject"].get("uid") == uid]


def _latest_first(events: Events) -> Events:
    """An event outlasts its cause, and must not hide one that still holds."""
    return sorted(events, key=lambda event: (event.get("lastTimestamp") or "", event.get("count", 1)), reverse=True)


def _pod_pending_reason(pod: Pod, nodes: Nodes, events: Events) -> Diagnosis:
    for condition in pod.status.get("conditions", []):
        if condition.get("reason") == "Unschedulable":
            message = condition.get("message", "").partition(" preemption:")[0].partition(" no new claims")[0]
            return _unschedulable(pod, message, nodes)
    for container in pod.containers:
        waiting = container["state"].get("waiting", {})
        reason, message = waiting.get("reason"), waiting.get("message", "")
        if reason in _IMAGE_ERRORS:
            return Diagnosis(
                Cause.IMAGE, f"{pod.node} cannot pull the image {container['image']}: {message}", is_permanent=True
            )
        if reason in _CONTAINER_ERRORS:
            return Diagnosis(Cause.SETTINGS, f"{pod.name} cannot start on {pod.node}: {message}", is_permanent=True)
    if not pod.node:
        return Diagnosis(Cause.STARTING, f"finding a host for {pod.name}")
    return (
        unhealthy_volume([pod], nodes)
        or _mount_failure(pod, events)
        or _sharding(pod)
        or Diagnosis(
            Cause.STARTING, f"starting {pod.name} on {pod.node}; its image is pulled first if the host lacks it"
        )
    )


def _sharding(pod: Pod) -> Diagnosis | None:
    is_sharding = any(each["name"] == SHARD_CONTAINER and "running" in each["state"] for each in pod.containers)
    return (
        Diagnosis(Cause.STARTING, f"{pod.name} is finding its part of the data, on {pod.node}") if is_sharding else None
    )


def _unschedulable(pod: Pod, message: str, nodes: Nodes) -> Diagnosis:
    if "persistentvolumeclaim" in message and "not found" in message:
        return Diagnosis(
            Cause.VOLUME, f"{pod.name} names a volume that the cluster lacks: {message}", is_permanent=True
        )
    reason_by_node = {name: unschedulable_reason(node, pod.data["spec"]) for name, node in sorted(nodes.items())}
    # For a pod that needs GPUs, only the hosts that have GPUs matter.
    candidates = [
        name for name in reason_by_node if not pod.gpus or GPU in nodes[name].get("status", {}).get("capacity", {})
    ]
    if candidates and all(reason_by_node[name] for name in candidates):
        reasons = "; ".join(f"{name} {reason_by_node[name]}" for name in candidates[:_HOSTS_NAMED])
        return Diagnosis(Cause.PLACEMENT, f"no host takes {pod.name}: {reasons}.", is_permanent=True)
    if f"Insufficient {GPU}" in message:
        return Diagnosis(Cause.GPUS, f"queued: no host has {pod.gpus} GPU{'s' * (pod.gpus > 1)} free for {pod.name}.")
    return Diagnosis(Cause.ROOM, f"queued: no host has room for {pod.name} now. {message}")


def _mount_failure(pod: Pod, events: Events) -> Diagnosis | None:
    """Diagnoses a failed mount. Events outlast their cause, so they count only until the pod's sandbox is ready."""
    conditions = {each["type"]: each["status"] for each in pod.status.get("conditions", [])}
    if conditions.get("PodReadyToStartContainers") == "True":
        return None
    for event in _latest_first(_events_about(pod.uid, events)):
        message = event.get("message", "")
        if event.get("reason") in ("FailedMount", "FailedAttachVolume"):
            # The kubelet's first tries also fail for an object that was made a moment ago.
            return Diagnosis(Cause.VOLUME, f"{pod.node} cannot mount a volume: {message}", event.get("count", 1) > 2)
    return None
