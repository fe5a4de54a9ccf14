"""One `up` of the hosts, as a list of steps. Each can be interrupted, and done again."""

from dataclasses import dataclass, field, replace

from trainyard.client.build import catalog
from trainyard.client.build.builder import build_for
from trainyard.client.connection.cluster import Connection
from trainyard.client.hosts.inventory import route_to
from trainyard.client.hosts.node_metadata import apply_marks
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.ssh.survey import Survey
from trainyard.client.hosts.update.removal import Removal
from trainyard.client.hosts.update.rolling import Rolling, needing_idleness, settled_on
from trainyard.client.hosts.update.volumes import VolumeChanges
from trainyard.client.hosts.variables import declared_marks
from trainyard.client.system.progress import Report
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.cache import Surroundings
from trainyard.spec.platform.cluster import Site
from trainyard.spec.project import SHIPPED


@dataclass
class Update:
    ansible: Ansible
    connection: Connection
    old: Site | None
    stale: list[str]
    unlisted: list[str]
    """Hosts that need only a new allow list."""
    warn: Report
    left: dict[str, str] = field(default_factory=dict)
    """Hosts that a later `up` must see to, with the reason."""

    def run(self) -> None:
        is_built = self._survey()
        if is_built and not self._has_fresh_credentials():
            self._prepare([self._control_host], tags="access")
        gated = self._tend_running_cluster() if is_built else []
        control = [name for name in gated if name in self.ansible.site.hosts_with("control")]
        if not self._roll(control) or self._is_control_behind(gated):
            waiting = [name for name in self.stale if name not in (*self.left, *control)]
            self.left |= dict.fromkeys(waiting, "The control hosts must be changed first.")
            return
        if listing := self._reachable(self.unlisted):
            self.ansible.run(SHIPPED / "playbooks/allow_list.yml", listing)
        self._prepare([name for name in self._reachable(self.stale) if name not in gated])
        self._roll([name for name in gated if name not in control])
        self.connection.wait_for_server()
        apply_marks(self.connection.kube(), declared_marks(self.ansible.site))

    @property
    def _control_host(self) -> str:
        return str(self.ansible.variables["control_host"])

    def _survey(self) -> bool:
        """Returns whether there is a cluster. A first build wants every host, and changes none otherwise."""
        route = route_to(self.ansible.site, self.ansible.project, self.ansible.stack)
        survey = Survey.of(route, [*self.stale, *self.unlisted])
        self.ansible = replace(self.ansible, variables={"control_host": survey.acting_control(route)})
        if survey.control_planes:
            self.left = {name: why for name, why in survey.silent.items() if name in (*self.stale, *self.unlisted)}
        return bool(survey.control_planes)

    def _has_fresh_credentials(self) -> bool:
        access, ssh = self.connection.access, self.ansible.site.cluster.ssh
        return access.exists() and not access.is_ending() and not (self.old and self.old.cluster.ssh != ssh)

    def _tend_running_cluster(self) -> list[str]:
        """Returns the hosts whose change needs them idle."""
        site, kube = self.ansible.site, self.connection.kube()
        if self.old:
            self._change_volumes(VolumeChanges(self.old, site))
        if self.old and self.old.hosts.keys() - site.hosts.keys():
            self.connection.wait_for_server()
            Removal(self.ansible, self.old, kube, self.warn).run()
            self._survey()  # a renamed control host answered for the cluster, and has now been reset
        elif kube.obstacle():  # the roles may mend it, and refuse what they must not do to a busy host
            return []
        apply_marks(kube, declared_marks(site))
        nodes = Surroundings(kube).nodes()
        gated = needing_idleness(site, nodes)
        if any(settled_on(nodes[name])["kubernetes"] < site.cluster.kubernetes for name in gated):
            self._publish_kube_proxy()
        return self._reachable(gated)

    def _change_volumes(self, changes: VolumeChanges) -> None:
        if not (changes.released or changes.leaving):
            return
        self.connection.wait_for_server()
        changes.require_unused(self.connection.kube())
        if changes.leaving:
            site = changes.new.reaching(changes.old, changes.concerned)
            site = site.model_copy(update={"volumes": changes.old.volumes})
            silent = Survey.of(route_to(site, self.ansible.project, self.ansible.stack), changes.concerned).silent
            changes.evacuate(replace(self.ansible, site=site), silent)
        changes.release(self.ansible, self.left)

    def _is_control_behind(self, gated: list[str]) -> bool:
        """No kubelet may be newer than any API server."""
        if not gated:
            return False
        site, nodes = self.ansible.site, Surroundings(self.connection.kube()).nodes()
        versions = (settled_on(nodes[name])["kubernetes"] for name in site.hosts_with("control") if name in nodes)
        return any(version != site.cluster.kubernetes for version in versions)

    def _publish_kube_proxy(self) -> None:
        """kubeadm moves every node to the new one, also those that have not been given its image yet."""
        cluster, report = self.ansible.site.cluster, self.ansible.report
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

    def _roll(self, hosts: list[str]) -> bool:
        self.left |= (busy := Rolling(self.ansible, self.connection).run(hosts))
        return not busy
