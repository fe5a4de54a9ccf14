"""Why pods have not started."""

from collections.abc import Iterable
from dataclasses import dataclass

from trainyard.diagnose.pods import Pod

_IMAGE_TROUBLE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CONTAINER_TROUBLE = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


@dataclass(frozen=True)
class Obstacle:
    message: str
    lasting: bool = False
    """Waiting will not remove it."""


def worst_obstacle(pods: Iterable[Pod]) -> Obstacle | None:
    obstacles = [_obstacle(pod) for pod in pods if not pod.has_started]
    return max(obstacles, key=lambda each: (each.lasting, is_queued(each.message)), default=None)


def is_queued(message: str) -> bool:
    return message.startswith("queued")


def _obstacle(pod: Pod) -> Obstacle:
    for condition in pod.status.get("conditions", []):
        if condition.get("reason") == "Unschedulable":
            said = condition.get("message", "").partition(" preemption:")[0].partition(" no new claims")[0]
            if "persistentvolumeclaim" in said and "not found" in said:
                return Obstacle(f"{pod.name} names a volume that the cluster lacks: {said}", lasting=True)
            return Obstacle(f"queued: no host has room for {pod.name} now. {said}")
    for container in pod.containers:
        waiting = container["state"].get("waiting", {})
        reason, said = waiting.get("reason"), waiting.get("message", "")
        if reason in _IMAGE_TROUBLE:
            return Obstacle(f"{pod.node} cannot pull the image {container['image']}: {said}", lasting=True)
        if reason in _CONTAINER_TROUBLE:
            return Obstacle(f"{pod.name} cannot start on {pod.node}: {said}", lasting=True)
    if not pod.node:
        return Obstacle(f"finding a host for {pod.name}")
    return Obstacle(f"starting {pod.name} on {pod.node}; its image is pulled first if the host lacks it")
