"""Takes hosts that left the stack file out of the cluster, dead or alive."""

from dataclasses import dataclass, replace

from trainyard.client.hosts.inventory import route_to
from trainyard.client.hosts.node_metadata import apply_node_metadata
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.ssh.survey import Reachability
from trainyard.client.hosts.update.occupancy import HostUsage, owner_kinds
from trainyard.client.hosts.variables import declared_node_metadata
from trainyard.client.system.progress import Report
from trainyard.client.system.waiting import wait_until
from trainyard.common.diagnose.nodes import is_lost
from trainyard.common.diagnose.pods import Pod
from trainyard.common.kube.client import Kube, retry_transient
from trainyard.common.kube.kinds import NODE, POD
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.project import SHIPPED

ENDS_TRAINING = "Removing a host would end that."
_DRAIN_SECONDS = 3600  # runs may take a long `grace` to save


@dataclass(frozen=True)
class HostRemoval:
    ansible: Ansible
    """For the site as it is now declared."""
    old: PlatformSpec
    kube: Kube
    warn: Report

    def run(self) -> None:
        platform = self.ansible.platform
        leaving = {name: host for name, host in self.old.hosts.items() if name not in platform.hosts}
        self._close(list(leaving))
        with_them = replace(self.ansible, platform=platform.reaching(self.old, leaving))
        silent = Reachability.of(route_to(with_them.platform, with_them.project, with_them.stack), leaving).silent
        for name in leaving:
            self._drain(name)
        # The dead go first, or etcd could lose its majority.
        for name in sorted(leaving, key=lambda name: name not in silent):
            if "control" in leaving[name].roles:
                control = str(self.ansible.variables["control_host"])
                self.ansible.run(SHIPPED / "playbooks/forget_member.yml", [control], etcd_member=name)
        if alive := sorted(leaving.keys() - silent.keys()):
            with_them.run(SHIPPED / "playbooks/reset.yml", alive)
        for name in leaving:
            self._forget(name)
            if name in silent:
                self.warn(
                    f"{name} was removed without being reset, since it does not answer. "
                    "Reinstall it, or run `kubeadm reset` there, before it is on the network again."
                )

    def _close(self, hosts: list[str]) -> None:
        """A run may have started since the preview."""
        marks = {name: each for name, each in declared_node_metadata(self.old).items() if name in hosts}
        apply_node_metadata(self.kube, marks, held=hosts)
        try:
            HostUsage.of(self.kube).require_consent(hosts, self.ansible.platform.cluster.interrupt, ENDS_TRAINING)
        except Exception:
            apply_node_metadata(self.kube, marks)
            raise

    def _drain(self, host: str) -> None:
        def not_ready_reason() -> str | None:
            if is_lost(self.kube.get(NODE, host)):
                return None
            pods = map(Pod, self.kube.find(POD, fields=f"spec.nodeName={host}"))
            left = [pod for pod in pods if not pod.has_ended and not owner_kinds(pod) & {"DaemonSet", "Node"}]
            for pod in left:
                if not pod.is_being_removed:
                    self.kube.delete(pod.data)
            return f"{left[0].name} is still ending on {host}" if left else None

        self.ansible.report(f"draining {host}")
        wait_until(lambda: retry_transient(not_ready_reason), _DRAIN_SECONDS, interval=1)

    def _forget(self, host: str) -> None:
        def not_ready_reason() -> str | None:  # the floating address may be on its way to another host
            self.kube.delete(NODE.new(host))
            for pod in self.kube.find(POD, fields=f"spec.nodeName={host}"):
                self.kube.delete(pod, at_once=True)
            return None

        wait_until(lambda: retry_transient(not_ready_reason), 120, interval=1)
