"""Who holds the cluster's devices, and who waits for them. All teams see this, so it says nothing else of a run."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypedDict

from trainyard.common.api.run import RUN_LABEL
from trainyard.common.api.team import PRIORITIES, QUEUE, rules_of
from trainyard.common.diagnose.capacity import devices_of
from trainyard.common.diagnose.pods import Pod

_Object = dict[str, Any]


class Holder(TypedDict):
    namespace: str
    title: str
    node: str
    gpus: int


class Entry(TypedDict):
    run: str
    devices: int
    priority: str


class Queue(TypedDict):
    quota: int
    holding: list[Entry]
    waiting: list[Entry]
    """The queued runs, in the order in which they will start."""


class Usage(TypedDict):
    holders: list[Holder]
    queues: dict[str, Queue]
    """By namespace."""
    trainer: bool
    """Whether the cluster has Trainer v2 instead of the training-operator."""


def holders_among(pods: Iterable[_Object]) -> list[Holder]:
    """Returns how many GPUs each run or other pod holds on each node, the largest number first."""
    held = Counter[tuple[str, str, str]]()
    for pod in (each for each in map(Pod, pods) if each.gpus and each.node and not each.has_ended):
        title = f"the run {pod.labels[RUN_LABEL]}" if RUN_LABEL in pod.labels else f"the pod {pod.name}"
        held[pod.data["metadata"]["namespace"], title, pod.node] += pod.gpus
    return [Holder(namespace=key[0], title=key[1], node=key[2], gpus=gpus) for key, gpus in held.most_common()]


def queues_of(local_queues: Iterable[_Object], workloads: Iterable[_Object]) -> dict[str, Queue]:
    """Returns each namespace's quota and its admitted and waiting runs, from Kueue's LocalQueues and Workloads."""
    queues = {
        each["metadata"]["namespace"]: Queue(
            quota=sum(rules_of(each).get("quota", {}).values()), holding=[], waiting=[]
        )
        for each in local_queues
        if each["metadata"]["name"] == QUEUE
    }
    names = {value: name for name, value in PRIORITIES.items()}
    for workload in sorted(
        workloads, key=lambda each: (-each["spec"].get("priority", 0), each["metadata"]["creationTimestamp"])
    ):
        metadata, spec = workload["metadata"], workload["spec"]
        if (queue := queues.get(metadata["namespace"])) and (run := metadata.get("labels", {}).get(RUN_LABEL)):
            devices = sum(
                each["count"] * sum(devices_of(each["template"]["spec"]).values()) for each in spec["podSets"]
            )
            entry = Entry(run=run, devices=devices, priority=names.get(spec.get("priority", 0), "normal"))
            queue["holding" if "admission" in workload.get("status", {}) else "waiting"].append(entry)
    return queues
