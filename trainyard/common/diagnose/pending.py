"""Why pods have not started."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from trainyard.common.api.run import GPU, SHARD_CONTAINER
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.nodes import Nodes, unschedulable_reason
from trainyard.common.diagnose.pods import Pod
from trainyard.common.diagnose.volumes import unhealthy_volume

_IMAGE_TROUBLE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CONTAINER_TROUBLE = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_HOSTS_NAMED = 4

Events = Sequence[dict[str, Any]]
"""Warnings, of any objects."""


def pending_reason(pods: Iterable[Pod], nodes: Nodes, events: Events) -> Diagnosis | None:
    obstacles = [_obstacle(pod, nodes, events) for pod in pods if not pod.has_started]
    return max(obstacles, key=lambda each: (each.lasting, each.cause != Cause.STARTING), default=None)


def creation_failure(job: dict[str, Any], events: Events) -> Diagnosis | None:
    """Why a job has too few pods."""
    of_parts = [each for each in events if job["kind"] == "TrainJob" and _is_part(each["involvedObject"], job)]
    for event in (*_about(job["metadata"]["uid"], events), *of_parts):
        said = event.get("message", "")
        if "exceeded quota" in said:
            return Diagnosis(Cause.ROOM, f"queued: the namespace's quota is used up. {said}")
        if "forbidden" in said or "is invalid" in said or "FailedValidation" in event.get("reason", ""):
            # An MPI launcher's account is made a moment before its pod.
            return Diagnosis(
                Cause.SETTINGS, f"its pods or their Services are refused: {said}", lasting="-launcher" not in said
            )
    return None


def is_queued(message: str) -> bool:
    return message.startswith("queued")


def _is_part(subject: dict[str, Any], train_job: dict[str, Any]) -> bool:
    pattern = rf"{re.escape(train_job['metadata']['name'])}(-(master|worker)-\d+)?"
    return subject.get("kind") in ("Job", "JobSet") and bool(re.fullmatch(pattern, subject.get("name", "")))


def _about(uid: str, events: Events) -> Events:
    return [event for event in events if event["involvedObject"].get("uid") == uid]


def _obstacle(pod: Pod, nodes: Nodes, events: Events) -> Diagnosis:
    for condition in pod.status.get("conditions", []):
        if condition.get("reason") == "Unschedulable":
            said = condition.get("message", "").partition(" preemption:")[0].partition(" no new claims")[0]
            return _unplaced(pod, said, nodes)
    for container in pod.containers:
        waiting = container["state"].get("waiting", {})
        reason, said = waiting.get("reason"), waiting.get("message", "")
        if reason in _IMAGE_TROUBLE:
            return Diagnosis(
                Cause.IMAGE, f"{pod.node} cannot pull the image {container['image']}: {said}", lasting=True
            )
        if reason in _CONTAINER_TROUBLE:
            return Diagnosis(Cause.SETTINGS, f"{pod.name} cannot start on {pod.node}: {said}", lasting=True)
    if not pod.node:
        return Diagnosis(Cause.STARTING, f"finding a host for {pod.name}")
    return (
        unhealthy_volume([pod], nodes)
        or _unmounted(pod, events)
        or _sharding(pod)
        or Diagnosis(
            Cause.STARTING, f"starting {pod.name} on {pod.node}; its image is pulled first if the host lacks it"
        )
    )


def _sharding(pod: Pod) -> Diagnosis | None:
    is_at_it = any(each["name"] == SHARD_CONTAINER and "running" in each["state"] for each in pod.containers)
    return Diagnosis(Cause.STARTING, f"{pod.name} is finding its part of the data, on {pod.node}") if is_at_it else None


def _unplaced(pod: Pod, said: str, nodes: Nodes) -> Diagnosis:
    if "persistentvolumeclaim" in said and "not found" in said:
        return Diagnosis(Cause.VOLUME, f"{pod.name} names a volume that the cluster lacks: {said}", lasting=True)
    objections = {name: unschedulable_reason(node, pod.data["spec"]) for name, node in sorted(nodes.items())}
    # For a pod that wants GPUs, what other hosts have against it is beside the point.
    suited = [name for name in objections if not pod.gpus or GPU in nodes[name].get("status", {}).get("capacity", {})]
    if suited and all(objections[name] for name in suited):
        reasons = "; ".join(f"{name} {objections[name]}" for name in suited[:_HOSTS_NAMED])
        return Diagnosis(Cause.PLACEMENT, f"no host takes {pod.name}: {reasons}.", lasting=True)
    if f"Insufficient {GPU}" in said:
        return Diagnosis(Cause.GPUS, f"queued: no host has {pod.gpus} GPU{'s' * (pod.gpus > 1)} free for {pod.name}.")
    return Diagnosis(Cause.ROOM, f"queued: no host has room for {pod.name} now. {said}")


def _unmounted(pod: Pod, events: Events) -> Diagnosis | None:
    """Events outlast their cause, so they count only until the pod has its volumes and its network."""
    conditions = {each["type"]: each["status"] for each in pod.status.get("conditions", [])}
    if conditions.get("PodReadyToStartContainers") == "True":
        return None
    for event in _about(pod.uid, events):
        said = event.get("message", "")
        if event.get("reason") in ("FailedMount", "FailedAttachVolume"):
            # The kubelet's first tries also fail for an object that was made a moment ago.
            return Diagnosis(Cause.VOLUME, f"{pod.node} cannot mount a volume: {said}", event.get("count", 1) > 2)
    return None
