"""`status`: hosts, free GPUs and runs."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from trainyard.diagnose.gpus import are_simulated, gpus_text, offered_gpus
from trainyard.diagnose.pods import Pod
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import NODE, POD, UNFINISHED, Object, condition
from trainyard.runs.summary import account, summary
from trainyard.runs.target import Target

_WATCH_SECONDS = 2


@dataclass(frozen=True)
class HostFacts:
    ready: bool
    gpus: int
    free_gpus: int
    simulated: bool

    def __str__(self) -> str:
        gpus = f", {self.free_gpus} of {gpus_text(self.gpus, self.simulated)} free" if self.gpus else ""
        return ("Ready" if self.ready else "NOT READY") + gpus


@dataclass(frozen=True)
class Facts:
    hosts: dict[str, HostFacts]
    runs: dict[str, Object | None]
    """None for a declared run that the cluster does not have."""

    def as_data(self) -> dict[str, Any]:
        return {
            "hosts": {name: asdict(host) for name, host in self.hosts.items()},
            "runs": {name: summary(run) if run else {"state": "Absent"} for name, run in self.runs.items()},
        }


def gather(target: Target) -> Facts:
    runs, hosts = target.runs(), {}
    with suppress(KubeError):  # a researcher may be allowed to see one namespace only
        hosts = _hosts(target.kube)
    return Facts(hosts, dict.fromkeys(target.stack.runs if target.stack else ()) | runs)


def watched(target: Target, describe: Callable[[Facts], str]) -> Iterator[str]:
    """The text whenever it changes. It outlasts a server that is away."""
    shown = None
    while True:
        try:
            current = describe(gather(target))
        except KubeError as error:
            if not error.may_pass:
                raise
            current = str(error)
        if current != shown:
            yield (shown := current)
        time.sleep(_WATCH_SECONDS)


def gpu_holders(kube: Kube) -> list[Pod]:
    pods = map(Pod, kube.find(POD, fields=UNFINISHED))
    return [pod for pod in pods if pod.gpus and pod.node and not pod.has_ended]


def _hosts(kube: Kube) -> dict[str, HostFacts]:
    held = Counter[str]()
    for pod in gpu_holders(kube):
        held[pod.node] += pod.gpus
    hosts = {}
    for node in kube.find(NODE):
        name, gpus = node["metadata"]["name"], offered_gpus(node)
        hosts[name] = HostFacts(
            condition(node, "Ready") is not None, gpus, max(0, gpus - held[name]), are_simulated(node)
        )
    return hosts


def text(facts: Facts) -> str:
    hosts = [f"{name}: {host}" for name, host in facts.hosts.items()]
    runs = [account(run) if run else f"{name}: not in the cluster" for name, run in facts.runs.items()]
    return "\n\n".join(filter(None, ["\n".join(hosts), "\n".join(runs) or "There are no runs."]))
