"""Changes that need an idle host: made one host at a time, each as it becomes free."""

import time
from dataclasses import dataclass

from trainyard.client.connection.cluster import Connection
from trainyard.client.hosts.node_metadata import apply_marks, record_of
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.update.occupancy import Occupancy
from trainyard.client.hosts.variables import DEFAULT_SETTLED, declared_marks, settled_of
from trainyard.client.system.orphans import cancelled
from trainyard.client.system.waiting import wait_until
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import patiently
from trainyard.common.kube.kinds import NODE, Object, condition
from trainyard.spec.platform.cluster import Site
from trainyard.spec.values import seconds_of

_LOOK_SECONDS = 2
_READY_SECONDS = 300


def settled_on(node: Object) -> Object:
    settled: Object = (record_of(node).get("prepared") or {}).get("settled", DEFAULT_SETTLED)
    return settled


def needing_idleness(site: Site, nodes: dict[str, Object]) -> list[str]:
    return [name for name in site.in_service() if name in nodes and settled_on(nodes[name]) != settled_of(site, name)]


@dataclass(frozen=True)
class Rolling:
    ansible: Ansible
    connection: Connection

    def run(self, hosts: list[str]) -> dict[str, str]:
        """Returns the hosts that stayed busy, with the reason."""
        site, waiting = self.ansible.site, list(hosts)
        patience = seconds_of(site.cluster.wait_for_idle)
        deadline, said = time.monotonic() + patience, ""
        while waiting:
            busy = self._busy(waiting)
            host = next((each for each in waiting if each not in busy), waiting[0])
            # Closed while it is waited for, so that a queue cannot keep it busy for ever.
            self._hold([host])
            if host not in busy and not self._busy([host]):
                self._change(host)
                waiting.remove(host)
                deadline = time.monotonic() + patience
            elif time.monotonic() > deadline or cancelled.wait(_LOOK_SECONDS):
                self._hold([])
                if cancelled.is_set():
                    raise TrainyardError(f"Interrupted while waiting for {', '.join(waiting)}.")
                return {
                    each: f"It waits until it is idle: {busy.get(each, 'work has just begun')}." for each in waiting
                }
            elif host in busy and said != (said := f"waiting for {host}: {busy[host]}"):
                self.ansible.report(said)
        return {}

    def _busy(self, hosts: list[str]) -> dict[str, str]:
        site, now = self.ansible.site, Occupancy.of(self.connection.kube())
        consented = site.cluster.interrupt
        through_api = sorted(now.hosts_with_mpi - set(consented))
        busy = {}
        for host in hosts:
            if now.work_on(host) and host not in consented:
                busy[host] = f"it is training {now.work_on(host)}"
            elif through_api and host in site.hosts_with("control"):
                busy[host] = f"MPI on {through_api[0]} works through its API server"
        return busy

    def _hold(self, hosts: list[str]) -> None:
        apply_marks(self.connection.kube(), declared_marks(self.ansible.site), held=hosts)

    def _change(self, host: str) -> None:
        """A host that fails stays closed, and no other is touched."""
        self.ansible.report(f"changing {host}")
        self.ansible.run(self.ansible.project.root / "site.yml", [host], host_is_idle=True)

        def obstacle() -> str | None:
            node = self.connection.kube().get(NODE, host) or {}
            runs = node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", "")
            is_back = condition(node, "Ready") and runs.startswith(f"v{self.ansible.site.cluster.kubernetes}.")
            return None if is_back else f"{host} is not ready after its change"

        wait_until(lambda: patiently(obstacle), _READY_SECONDS, interval=0.5)
