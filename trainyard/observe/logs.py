"""`logs`: from the pods while they exist, and afterwards from what the controller saved."""

import heapq
import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

from trainyard.diagnose.logs import text_of
from trainyard.diagnose.pods import Pod
from trainyard.errors import TrainyardError
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import CONFIG_MAP, POD, Object
from trainyard.run_api import ATTEMPT_ANNOTATION, RUN_LABEL, has_ended, logs_name, status_of
from trainyard.runs.actions import find_run
from trainyard.runs.summary import account
from trainyard.spec.stack import Stack

_Line = tuple[str, int]
"""A line with its time in front, and its pod's rank."""


def log_lines(stack: Stack, name: str, follow: bool, rank: int | None, attempt: int | None) -> Iterator[str]:
    kube, run = find_run(stack, name)
    is_current = attempt in (None, run["spec"]["attempt"])
    if follow and is_current and not has_ended(run):
        lines = _followed(kube, run, rank)
    else:
        logs = _saved(kube, run, attempt or run["spec"]["attempt"]) if has_ended(run) or not is_current else {}
        for pod in _pods(kube, run) if is_current else []:
            with suppress(KubeError):
                logs[pod.rank] = list(kube.log(pod.data, pod.telling_container))
        if not logs or (rank is not None and rank not in logs):
            raise TrainyardError(f"There is no such log.\n{account(run)}")
        lines = heapq.merge(*([(line, each) for line in log] for each, log in logs.items() if rank in (None, each)))
    return (text_of(line) if rank is not None else f"[{origin}] {text_of(line)}" for line, origin in lines)


def _pods(kube: Kube, run: Object) -> list[Pod]:
    pods = kube.find(POD, run["metadata"]["namespace"], {RUN_LABEL: run["metadata"]["name"]})
    current = status_of(run).get("attemptName")
    return [Pod(pod) for pod in pods if pod["metadata"].get("annotations", {}).get(ATTEMPT_ANNOTATION) == current]


def _saved(kube: Kube, run: Object, attempt: int) -> dict[int, list[str]]:
    saved = kube.get(CONFIG_MAP, logs_name(run["metadata"]["name"], attempt), run["metadata"]["namespace"]) or {}
    return {int(rank): log.split("\n") for rank, log in saved.get("data", {}).items() if log}


def _followed(kube: Kube, run: Object, rank: int | None) -> Iterable[_Line]:
    lines: queue.Queue[_Line] = queue.Queue(10_000)
    readers: dict[str, threading.Thread] = {}

    def read(pod: Pod) -> None:
        with suppress(KubeError):
            for line in kube.log(pod.data, pod.telling_container, follow=True):
                lines.put((line, pod.rank))

    while True:
        live = kube.current(run)
        for pod in _pods(kube, live) if live else []:
            if (pod.has_started or pod.has_failed) and pod.uid not in readers and rank in (None, pod.rank):
                readers[pod.uid] = threading.Thread(target=read, args=[pod], daemon=True)
                readers[pod.uid].start()
        is_over = (live is None or has_ended(live)) and not any(each.is_alive() for each in readers.values())
        with suppress(queue.Empty):
            for _ in range(lines.maxsize):
                yield lines.get(timeout=0.3)
        if is_over:
            return
