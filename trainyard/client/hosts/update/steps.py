"""One `up` of the hosts, as a list of steps. Each can be interrupted, and done again."""

from dataclasses import dataclass, field, replace

from trainyard.client.build import catalog
from trainyard.client.build.builder import build_for
from trainyard.client.connection.cluster import Connection
from trainyard.client.hosts.inventory import route_to
from trainyard.client.hosts.node_metadata import apply_node_metadata
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.ssh.reachability import Reachability
from trainyard.client.hosts.update.removal import HostRemoval
from trainyard.client.hosts.update.rolling import RollingUpdate, drain_settings_on, hosts_needing_drain
from trainyard.client.hosts.update.volumes import VolumeChanges
from trainyard.client.hosts.variables import declared_node_metadata
from trainyard.client.system.progress import Report
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.cache import ClusterCache
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.project import SHIPPED


@dataclass
class FleetUpdate:
    """Brings the hosts from `old`, which is None on a first build, to the declared platform."""

    ansible: Ansible
    connection: Connection
    old: PlatformSpec | None
    stale: list[str]
    """Hosts on which the roles must run."""
    stale_allow_list: list[str]
    """Hosts that need only a new allow list."""
    warn: Report
    left: dict[str, str] = field(default_factory=dict)
    """Hosts that are left for a later `up`, with the reason."""

    def run(self) -> None:
        """Runs the steps in order, and records in `left` the hosts that could not be changed."""
        is_built = self._check_reachability()
        if is_built and not self._has_fresh_credentials():
            self._prepare([self._control_host], tags="access")
        need_drain = self._update_running_cluster() if is_built else []
        control = [name for name in need_drain if name in self.ansible.platform.hosts_with("control")]
        if not self._rolling_update(control) or self._is_control_behind(need_drain):
            waiting = [name for name in self.stale if name not in (*self.left, *control)]
            self.left |= dict.fromkeys(waiting, "The control hosts must be changed first.")
            return
        if stale_allow_list := self._reachable(self.stale_allow_list):
            self.ansible.run(SHIPPED / "playbooks/allow_list.yml", stale_allow_list)
        self._prepare([name for name in self._reachable(self.stale) if name not in need_drain])
        self._rolling_update([name for name in need_drain if name not in control])
        self.connection.wait_for_server()
        apply_node_metadata(self.connection.kube(), declared_node_metadata(self.ansible.platform))

    @property
    def _control_host(self) -> str:
        return str(self.ansible.variables["control_host"])

    def _check_reachability(self) -> bool:
        """Picks the control host, and returns whether a cluster exists. Only then are unreachable hosts skipped."""
        route = route_to(self.ansible.platform, self.ansible.project, self.ansible.stack)
        reachability = Reachability.of(route, [*self.stale, *self.stale_allow_list])
        control = {"control_host": reachability.active_control_host(route)}
        self.ansible = replace(self.ansible, variables={**self.ansible.variables, **control})
        if reachability.control_planes:
            self.left = {
                name: why
                for name, why in reachability.unreachable.items()
                if name in (*self.stale, *self.stale_allow_list)
            }
        return bool(reachability.control_planes)

    def _has_fresh_credentials(self) -> bool:
        def logins(platform: PlatformSpec) -> list[object]:  # a tunnel to the API may go through any control host
            return [platform.cluster.ssh, *(platform.hosts[name].ssh for name in platform.in_service("control"))]

        access, is_same = self.connection.access, not self.old or logins(self.old) == logins(self.ansible.platform)
        return access.exists() and not access.expires_soon() and is_same

    def _update_running_cluster(self) -> list[str]:
        """Changes volumes, removes hosts and patches nodes. Returns the hosts that can change only while idle."""
        platform, kube = self.ansible.platform, self.connection.kube()
        if self.old:
            self._change_volumes(VolumeChanges(self.old, platform))
        if self.old and self.old.hosts.keys() - platform.hosts.keys():
            self.connection.wait_for_server()
            HostRemoval(self.ansible, self.old, kube, self.warn).run()
            self._check_reachability()  # a renamed control host answered for the cluster, and has now been reset
        elif kube.not_ready_reason():  # the roles may repair it; they refuse unsafe changes to a busy host
            return []
        apply_node_metadata(kube, declared_node_metadata(platform))
        nodes = ClusterCache(kube).nodes()
        need_drain = hosts_needing_drain(platform, nodes)
        if any(drain_settings_on(nodes[name])["kubernetes"] < platform.cluster.kubernetes for name in need_drain):
            self._publish_kube_proxy()
        return self._reachable(need_drain)

    def _change_volumes(self, changes: VolumeChanges) -> None:
        if not (changes.released or changes.leaving):
            return
        self.connection.wait_for_server()
        changes.require_unused(self.connection.kube())
        if changes.leaving:
            platform = changes.new.with_hosts_in_service(changes.old, changes.concerned)
            platform = platform.model_copy(update={"volumes": changes.old.volumes})
            unreachable = Reachability.of(
                route_to(platform, self.ansible.project, self.ansible.stack), changes.concerned
            ).unreachable
            changes.evacuate(replace(self.ansible, platform=platform), unreachable)
        changes.release(self.ansible, self.left)

    def _is_control_behind(self, need_drain: list[str]) -> bool:
        """Returns whether a control host has yet to be upgraded. No kubelet may be newer than any API server."""
        if not need_drain:
            return False
        platform, nodes = self.ansible.platform, ClusterCache(self.connection.kube()).nodes()
        versions = (
            drain_settings_on(nodes[name])["kubernetes"] for name in platform.hosts_with("control") if name in nodes
        )
        return any(version != platform.cluster.kubernetes for version in versions)

    def _publish_kube_proxy(self) -> None:
        """Pushes the new kube-proxy image: kubeadm moves every node to it, also those that lack the image."""
        cluster, report = self.ansible.platform.cluster, self.ansible.report
        image = catalog.kubernetes_image("kube-proxy", cluster.kubernetes)
        build_for(self.ansible.stack, cluster.sources, report)(image)
        if (registry := self.connection.registry()) is None:
            raise TrainyardError("This machine lacks the registry's credentials.")
        registry.push(image, report, alias=f"v{catalog.kubernetes_version(cluster.kubernetes)}")

    def _reachable(self, hosts: list[str]) -> list[str]:
        return [name for name in hosts if name not in self.left]

    def _prepare(self, hosts: list[str], tags: str = "") -> None:
        if hosts:
            self.ansible.run(self.ansible.project.root / "site.yml", hosts, tags)

    def _rolling_update(self, hosts: list[str]) -> bool:
        self.left |= (busy := RollingUpdate(self.ansible, self.connection).run(hosts))
        return not busy
