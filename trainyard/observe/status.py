"""`status`: hosts, free GPUs and runs."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from trainyard.diagnose.gpus import are_simulated, gpus_text, offered_gpus
from trainyard.diagnose.pods import Pod
from trainyard.hosts.connection import Connection
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import NODE, POD, RUN, Object, condition
from trainyard.runs.declaration import owner_of
from trainyard.runs.summary import account, summary
from trainyard.spec.stack import Stack


@dataclass(frozen=True)
class HostFacts:
    ready: bool
    gpus: int
    free_gpus: int
    simulated: bool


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


def gather(stack: Stack) -> Facts:
    kube = Connection.of(stack.name, stack.site).kube()
    live = kube.find(RUN, stack.site.cluster.namespace)
    runs = {run["metadata"]["name"]: run for run in live if run["spec"]["owner"] == owner_of(stack.name)}
    hosts = {}
    with suppress(KubeError):  # a researcher may be allowed to see one namespace only
        hosts = _hosts(kube)
    return Facts(hosts, dict.fromkeys(stack.runs) | runs)


def _hosts(kube: Kube) -> dict[str, HostFacts]:
    held = Counter[str]()
    for pod in map(Pod, kube.find(POD)):
        held[pod.node] += 0 if pod.has_ended else pod.gpus
    hosts = {}
    for node in kube.find(NODE):
        name, gpus = node["metadata"]["name"], offered_gpus(node)
        hosts[name] = HostFacts(
            condition(node, "Ready") is not None, gpus, max(0, gpus - held[name]), are_simulated(node)
        )
    return hosts


def text(facts: Facts) -> str:
    hosts = [
        f"{name}: {'Ready' if host.ready else 'NOT READY'}"
        + (f", {host.free_gpus} of {gpus_text(host.gpus, host.simulated)} free" if host.gpus else "")
        for name, host in facts.hosts.items()
    ]
    runs = [account(run) if run else f"{name}: not in the cluster" for name, run in facts.runs.items()]
    return "\n\n".join(filter(None, ["\n".join(hosts), "\n".join(runs) or "There are no runs."]))
