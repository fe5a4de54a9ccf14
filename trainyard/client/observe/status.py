"""`status`: hosts, free GPUs and runs."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from trainyard.client.observe.queues import gpu_holders, queue_text
from trainyard.client.runs.staleness import stale_runs
from trainyard.client.runs.store import usage
from trainyard.client.runs.summary import status_text, summary
from trainyard.client.runs.target import Target
from trainyard.common.diagnose.gpus import are_simulated, gpus_text, offered_gpus, unhealthy_gpus
from trainyard.common.diagnose.usage import Queue
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import NODE, Object, condition

_WATCH_SECONDS = 2


@dataclass(frozen=True)
class HostStatus:
    ready: bool
    gpus: int
    free_gpus: int
    simulated: bool
    unhealthy_gpus: int = 0

    def __str__(self) -> str:
        gpus = f", {self.free_gpus} of {gpus_text(self.gpus, self.simulated)} free" if self.gpus else ""
        bad = f"; {self.unhealthy_gpus} UNHEALTHY, so new GPU runs keep off it" if self.unhealthy_gpus else ""
        return ("Ready" if self.ready else "NOT READY") + gpus + bad


@dataclass(frozen=True)
class StackStatus:
    hosts: dict[str, HostStatus]
    runs: dict[str, Object | None]
    """Each run's `Run` object, or None for a declared run that the cluster does not have."""
    queues: dict[str, Queue] = field(default_factory=dict)
    stale: dict[str, str] = field(default_factory=dict)

    def as_data(self) -> dict[str, Any]:
        """Returns the status as plain data that can be written as JSON."""
        stale = {name: {"oldInput": text} for name, text in self.stale.items()}
        return {
            "hosts": {name: asdict(host) for name, host in self.hosts.items()},
            "runs": {
                name: summary(run) | stale.get(name, {}) if run else {"state": "Absent"}
                for name, run in self.runs.items()
            },
        } | ({"queues": self.queues} if self.queues else {})


def collect_status(target: Target) -> StackStatus:
    """Reads the hosts, runs and queues from the cluster. Hosts and queues that cannot be read are left out."""
    runs, hosts = target.runs(), {}
    with suppress(KubeError):  # a researcher may be allowed to see one namespace only
        hosts = _hosts(target.kube)
    stack, queues = target.stack, {}
    if not (stack and stack.platform.hosts) or stack.platform.teams:
        with suppress(KubeError):
            queues = cluster_usage["queues"] if (cluster_usage := usage(target.kube)) else {}
    written, found = stack.written_names if stack else {}, dict.fromkeys(stack.runs if stack else ()) | runs
    stale = {written.get(name, name): text for name, text in stale_runs(runs).items()}
    return StackStatus(hosts, {written.get(name, name): run for name, run in found.items()}, queues, stale)


def watch_status(target: Target, describe: Callable[[StackStatus], str]) -> Iterator[str]:
    """Yields the status text whenever it changes. Transient API errors are yielded as text too."""
    shown = None
    while True:
        try:
            current = describe(collect_status(target))
        except KubeError as error:
            if not error.is_transient:
                raise
            current = str(error)
        if current != shown:
            yield (shown := current)
        time.sleep(_WATCH_SECONDS)


def _hosts(kube: Kube) -> dict[str, HostStatus]:
    held = Counter[str]()
    for holder in gpu_holders(kube):
        held[holder["node"]] += holder["gpus"]
    hosts = {}
    for node in kube.find(NODE):
        name, gpus = node["metadata"]["name"], offered_gpus(node)
        hosts[name] = HostStatus(
            condition(node, "Ready") is not None,
            gpus,
            max(0, gpus - held[name]),
            are_simulated(node),
            unhealthy_gpus(node),
        )
    return hosts


def text(facts: StackStatus) -> str:
    """Formats the hosts, queues and runs as text."""
    hosts = [f"{name}: {host}" for name, host in facts.hosts.items()]
    stale = {name: f"\n  warning: {text}" for name, text in facts.stale.items()}
    runs = [
        status_text(run) + stale.get(name, "") if run else f"{name}: not in the cluster"
        for name, run in facts.runs.items()
    ]
    queues = [queue_text(name, queue) for name, queue in sorted(facts.queues.items())]
    return "\n\n".join(filter(None, ["\n".join(hosts), "\n".join(queues), "\n".join(runs) or "There are no runs."]))
