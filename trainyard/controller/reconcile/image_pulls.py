"""Spares workers the container that pulls their image early. The kubelet takes up to a second to get past it."""

import copy

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import PULL_CONTAINER
from trainyard.common.diagnose.nodes import Nodes, unschedulable_reason
from trainyard.common.kube.kinds import Object


def without_needless_pulls(job: Object, nodes: Nodes) -> Object:
    job = copy.deepcopy(job)
    for pod in (each.template["spec"] for each in pod_sets(job)):
        hosts = [node for node in nodes.values() if not unschedulable_reason(node, pod)]
        for pull in [each for each in pod.get("initContainers", []) if each["name"] == PULL_CONTAINER]:
            if hosts and all(_has(node, pull["image"]) for node in hosts):
                pod["initContainers"].remove(pull)
    return job


def _has(node: Object, image: str) -> bool:
    return any(image in (each.get("names") or []) for each in node.get("status", {}).get("images", []))
