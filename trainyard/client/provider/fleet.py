"""All hosts as one resource: a change runs `site.yml` on the hosts that it concerns."""

from contextlib import suppress

from trainyard.client.connection.cluster import Connection
from trainyard.client.hosts.digests import may_restart_services
from trainyard.client.hosts.node_metadata import apply_marks
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.update.drift import drifted
from trainyard.client.hosts.update.occupancy import Occupancy, require_no_training
from trainyard.client.hosts.update.refusals import refusals
from trainyard.client.hosts.update.removal import ENDS_TRAINING
from trainyard.client.hosts.update.rolling import needing_idleness
from trainyard.client.hosts.update.steps import Update
from trainyard.client.hosts.update.volumes import VolumeChanges
from trainyard.client.hosts.variables import declared_marks, keepers_of_allow_list
from trainyard.client.provider.handler import Handler, Properties, Saved, changed_keys, connection_of, went_with_its_lab
from trainyard.client.runs.declaration import owner_of
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import NAMESPACE, NODE, RUN
from trainyard.spec.loading.stack import load_named
from trainyard.spec.platform.cluster import Site
from trainyard.spec.project import SHIPPED, Project


def _site(inputs: Properties) -> Site:
    return Site.model_validate(inputs["site"])


def _outputs(saved: Saved | None, inputs: Properties) -> Properties:
    return saved.outputs if saved and saved.is_in_lab_of(inputs) else {}


def _work(outputs: Properties, inputs: Properties, site: Site) -> tuple[list[str], list[str]]:
    """The hosts to prepare, and those that need only a new allow list."""
    stale = [name for name in site.in_service() if outputs.get("prepared", {}).get(name) != inputs["hosts"][name]]
    unlisted = (
        name for name in keepers_of_allow_list(site) if outputs.get("listed", {}).get(name) != inputs["allowed"]
    )
    return stale, [name for name in unlisted if name not in stale]


def _runs_that_left(connection: Connection, site: Site) -> set[str]:
    """In a preview, the roster has not ended them yet."""
    declared = load_named(Project.current(), connection.stack).runs
    live = (
        run
        for run in connection.kube().find(RUN, site.cluster.namespace)
        if run["spec"]["owner"] == owner_of(connection.stack)
    )
    return {run["metadata"]["name"] for run in live} - declared.keys()


class FleetHandler(Handler):
    def changes(self, saved: Saved, inputs: Properties) -> list[str]:
        old, new, connection = _site(saved.inputs), _site(inputs), connection_of(inputs)
        stale, unlisted = _work(_outputs(saved, inputs), inputs, new)
        changed = changed_keys(saved.inputs, inputs)
        if saved.is_in_lab_of(inputs) and (changed or stale):
            if refused := refusals(old, new):
                raise TrainyardError(
                    f"A built cluster cannot take these changes: {'; '.join(refused)}. Put the stack file back."
                )
            self._guard_training(saved, inputs)
            for note in VolumeChanges(old, new).notes():
                self.note(note)
        for title, hosts in {
            "Hosts to remove": sorted(old.hosts.keys() - new.hosts.keys()),
            "Hosts to prepare": stale,
            "Hosts that only reload their allow list": unlisted,
        }.items():
            if hosts:
                self.note(f"{title}: {', '.join(hosts)}")
        if stale or unlisted or changed or saved.outputs.get("unmarked") or saved.outputs.get("left"):
            return changed or ["hosts"]
        if not connection.access.exists() or connection.access.is_ending():
            self.note("This machine lacks fresh credentials for the cluster, and fetches them from a control host.")
            return ["hosts"]
        return []

    def _guard_training(self, saved: Saved, inputs: Properties) -> None:
        old, new, connection, now = _site(saved.inputs), _site(inputs), connection_of(inputs), None
        if not connection.obstacle():
            with suppress(KubeError):  # `up` may be about to repair it
                now = Occupancy.of(connection.kube())
        if now is None:
            return
        if old.volumes != new.volumes or old.hosts != new.hosts:
            VolumeChanges(old, new).require_unused(connection.kube(), _runs_that_left(connection, new))
        consented = new.cluster.interrupt
        now.require_consent(old.hosts.keys() - new.hosts.keys(), consented, ENDS_TRAINING)
        if new.cluster.etcd.restore not in (None, old.cluster.etcd.restore):
            now.require_consent(now.nodes, consented, "A restore ends whatever began after the snapshot.")
        if gated := needing_idleness(new, now.nodes):
            self.note(f"Hosts that change one at a time, each when nothing trains on it: {', '.join(gated)}")
        restarts = may_restart_services(old, saved.inputs.get("service_software"), new, inputs["service_software"])
        if restarts and old.cluster.kubernetes == new.cluster.kubernetes:  # an upgrade waits for idle hosts
            change = "This change may restart kubelets or the API server, which can end a run with `launch: once`."
            now.require_consent(now.hosts_with_mpi, consented, change)

    def foresee(self, saved: Saved | None, inputs: Properties) -> Properties:
        connection = connection_of(inputs)
        # With the cluster unknown, no run asks a server that this update is yet to repair.
        if not (before := _outputs(saved, inputs)) or (not connection.obstacle() and connection.kube().obstacle()):
            return {}
        return {"cluster": before["cluster"], "left": {}}

    def converge(self, saved: Saved | None, inputs: Properties) -> Properties:
        connection, site, before = connection_of(inputs), _site(inputs), _outputs(saved, inputs)
        old = _site(saved.inputs) if saved and before else None
        if old is None:
            from trainyard.client.project.prebuild import build_ahead  # slow to import, and seldom needed

            build_ahead(Project.current(), connection.stack)
        update = Update(self._ansible(inputs), connection, old, *_work(before, inputs, site), self.warn)
        update.run()
        done = [name for name in site.in_service() if name not in update.left]

        def kept(key: str) -> Properties:
            return {name: value for name, value in before.get(key, {}).items() if name in site.hosts}

        return {
            "prepared": kept("prepared") | {name: inputs["hosts"][name] for name in done},
            "listed": kept("listed")
            | {name: inputs["allowed"] for name in keepers_of_allow_list(site) if name in done},
            "left": update.left,
            "cluster": (connection.kube().get(NAMESPACE, "kube-system") or {})["metadata"]["uid"],
        }

    def refresh(self, saved: Saved) -> Properties:
        connection, site, prepared = connection_of(saved.inputs), _site(saved.inputs), saved.outputs["prepared"]
        if connection.obstacle():
            return saved.outputs
        current = [name for name in site.in_service() if prepared.get(name) == saved.inputs["hosts"][name]]
        stale, unmarked = set(drifted(self._ansible(saved.inputs), current, self.warn)), []
        if not (kube := connection.kube()).obstacle():
            stale |= set(current) - {node["metadata"]["name"] for node in kube.find(NODE)}
            if unmarked := apply_marks(kube, declared_marks(site), dry_run=True):
                self.warn(f"The labels, taints or cordon of {', '.join(unmarked)} have drifted.")
        outputs = saved.outputs | {"prepared": {name: each for name, each in prepared.items() if name not in stale}}
        return outputs | {"unmarked": True} if unmarked else outputs

    def delete(self, saved: Saved) -> None:
        if went_with_its_lab(saved.inputs):
            return
        ansible, connection = self._ansible(saved.inputs), connection_of(saved.inputs)
        # Training goes on while the API server is down, so the hosts are then asked themselves.
        ask_hosts = bool(connection.obstacle() or connection.kube().obstacle())
        if not ask_hosts:
            require_no_training(connection.kube())
        control = ansible.site.in_service("control")[0]
        ansible.run(SHIPPED / "playbooks/reset.yml", control_host=control, refuse_if_training=ask_hosts)
        connection.access.forget()
        if resting := sorted(ansible.site.hosts.keys() - ansible.site.in_service()):
            self.warn(f"Not reset, since they are in maintenance: {', '.join(resting)}. Run `kubeadm reset` there.")

    def _ansible(self, inputs: Properties) -> Ansible:
        stack, password = connection_of(inputs).stack, inputs.get("sudo_password", "")
        return Ansible(Project.current(), stack, _site(inputs), self.progress, password)
