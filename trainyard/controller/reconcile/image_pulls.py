"""Drops the init container that pulls a worker's image early, when it is not needed. It costs up to a second."""

import copy

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import PULL_CONTAINER
from trainyard.common.diagnose.nodes import Nodes, unschedulable_reason
from trainyard.common.kube.kinds import Object


def without_needless_pulls(job: Object, nodes: Nodes) -> Object:
    """Returns the job without the pull containers whose image is already on every node that the pod may use."""
    job = copy.deepcopy(job)
    for pod in (each.template["spec"] for each in pod_sets(job)):
        hosts = [node for node in nodes.values() if not unschedulable_reason(node, pod)]
        for pull in [each for each in pod.get("initContainers", []) if each["name"] == PULL_CONTAINER]:
            if hosts and all(_has_image(node, pull["image"]) for node in hosts):
                pod["initContainers"].remove(pull)
    return job


def _has_image(node: Object, image: str) -> bool:
    return any(image in (each.get("names") or []) for each in node.get("status", {}).get("images", []))
