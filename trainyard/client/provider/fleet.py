"""All hosts as one resource: a change runs `site.yml` on the hosts that it concerns."""

from contextlib import suppress
from dataclasses import replace

from trainyard.client.connection.cluster import Connection
from trainyard.client.hosts.digests import may_restart_services
from trainyard.client.hosts.node_metadata import apply_node_metadata
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.update.drift import drifted
from trainyard.client.hosts.update.refusals import refusals
from trainyard.client.hosts.update.removal import ENDS_TRAINING
from trainyard.client.hosts.update.rolling import hosts_needing_drain
from trainyard.client.hosts.update.steps import FleetUpdate
from trainyard.client.hosts.update.volumes import VolumeChanges
from trainyard.client.hosts.variables import declared_node_metadata
from trainyard.client.provider.handler import (
    Handler,
    PriorState,
    Properties,
    changed_keys,
    connection_of,
    lab_was_deleted,
    next_revision,
)
from trainyard.client.provider.roster import may_be_declared
from trainyard.client.runs.declaration import owner_of
from trainyard.client.runs.ownership import is_owned
from trainyard.common.errors import TrainyardError
from trainyard.common.host_usage import HostUsage, require_no_training
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import NAMESPACE, NODE, RUN
from trainyard.spec.loading.stack import load_named
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.project import SHIPPED, Project


def _platform(inputs: Properties) -> PlatformSpec:
    return PlatformSpec.model_validate(inputs["site"])


def _outputs(prior: PriorState | None, inputs: Properties) -> Properties:
    """Returns the outputs of the cluster that is built. There are none if the first `up` has failed."""
    return prior.outputs if prior and prior.has_same_lab(inputs) else {}


def _hosts_to_update(outputs: Properties, inputs: Properties, platform: PlatformSpec) -> tuple[list[str], list[str]]:
    """Returns the hosts to prepare, and those that need only a new allow list."""
    stale = [name for name in platform.in_service() if outputs.get("prepared", {}).get(name) != inputs["hosts"][name]]
    stale_allow_list = (
        name for name in platform.in_service() if outputs.get("listed", {}).get(name) != inputs["allowed"]
    )
    return stale, [name for name in stale_allow_list if name not in stale]


def _undeclared_runs(connection: Connection, platform: PlatformSpec) -> set[str]:
    """Returns the stack's runs that are no longer declared. In a preview, the roster has not deleted them yet."""
    owner = owner_of(connection.stack)
    live = (run for run in connection.kube().find(RUN, platform.cluster.namespace) if is_owned(run, owner))
    return {run["metadata"]["name"] for run in live if not may_be_declared(owner, run["metadata"]["name"])}


def _for_first_build(ansible: Ansible, connection: Connection) -> Ansible:
    """Starts the work that can go on beside the first run of the playbook."""
    # These are slow to import, and seldom needed.
    from trainyard.client.project.early_images import start_pushing
    from trainyard.client.project.prebuild import prebuild

    prebuild(ansible.project, ansible.stack)
    if not (login := connection.access.registry_file).exists():  # else it may be that of an earlier cluster
        with suppress(TrainyardError):  # a program's stack may have no file
            pulls = start_pushing(load_named(ansible.project, ansible.stack), login, ansible.report)
            return replace(ansible, variables={"early_images": pulls})
    return ansible


class FleetHandler(Handler):
    """Prepares, changes and resets the hosts. It refuses a change that would end training without consent."""

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        old, new, connection = _platform(prior.inputs), _platform(inputs), connection_of(inputs)
        stale, stale_allow_list = _hosts_to_update(_outputs(prior, inputs), inputs, new)
        changed = changed_keys(prior.inputs, inputs)
        if _outputs(prior, inputs) and (changed or stale):
            if refused := refusals(old, new):
                raise TrainyardError(
                    f"A built cluster cannot take these changes: {'; '.join(refused)}. Put the stack file back."
                )
            self._guard_training(prior, inputs)
            for note in VolumeChanges(old, new).notes():
                self.note(note)
        for title, hosts in {
            "Hosts to remove": sorted(old.hosts.keys() - new.hosts.keys()),
            "Hosts to prepare": stale,
            "Hosts that only reload their allow list": stale_allow_list,
        }.items():
            if hosts:
                self.note(f"{title}: {', '.join(hosts)}")
        if stale or stale_allow_list or changed or prior.outputs.get("unmarked") or prior.outputs.get("left"):
            return changed or ["hosts"]
        if not connection.access.exists() or connection.access.expires_soon():
            self.note("This machine lacks fresh credentials for the cluster, and fetches them from a control host.")
            return ["hosts"]
        return []

    def _guard_training(self, prior: PriorState, inputs: Properties) -> None:
        old, new, connection, usage = _platform(prior.inputs), _platform(inputs), connection_of(inputs), None
        if not connection.not_ready_reason():
            with suppress(KubeError):  # `up` may be about to repair it
                usage = HostUsage.of(connection.kube())
        if usage is None:
            return
        if old.volumes != new.volumes or old.hosts != new.hosts:
            VolumeChanges(old, new).require_unused(connection.kube(), _undeclared_runs(connection, new))
        consented = new.cluster.interrupt
        usage.require_consent(old.hosts.keys() - new.hosts.keys(), consented, ENDS_TRAINING)
        if new.cluster.etcd.restore not in (None, old.cluster.etcd.restore):
            usage.require_consent(usage.nodes, consented, "A restore ends whatever began after the snapshot.")
        if need_drain := hosts_needing_drain(new, usage.nodes):
            self.note(f"Hosts that change one at a time, each when nothing trains on it: {', '.join(need_drain)}")
        restarts = may_restart_services(old, prior.inputs.get("service_software"), new, inputs["service_software"])
        if restarts and old.cluster.kubernetes == new.cluster.kubernetes:  # an upgrade waits for idle hosts
            change = "This change may restart kubelets or the API server, which can end a run with `launch: once`."
            usage.require_consent(usage.hosts_with_mpi, consented, change)

    def preview(self, prior: PriorState | None, inputs: Properties) -> Properties:
        connection = connection_of(inputs)
        before = _outputs(prior, inputs)
        # `identity` is the cluster that the update expects to find. It is empty before the first one is built.
        expected = next_revision(prior) | {"identity": before.get("cluster", "new") if prior and prior.outputs else ""}
        # Leave `cluster` unknown, so that no run's preview queries an API server that this update has yet to repair.
        if not before or (not connection.not_ready_reason() and connection.kube().not_ready_reason()):
            return expected
        return expected | {"cluster": before["cluster"], "left": {}}

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        connection, platform, before = connection_of(inputs), _platform(inputs), _outputs(prior, inputs)
        old = _platform(prior.inputs) if prior and before else None
        ansible = self._ansible(inputs) if old else _for_first_build(self._ansible(inputs), connection)
        update = FleetUpdate(ansible, connection, old, *_hosts_to_update(before, inputs, platform), self.warn)
        update.run()
        done = [name for name in platform.in_service() if name not in update.left]

        def kept(key: str) -> Properties:
            return {name: value for name, value in before.get(key, {}).items() if name in platform.hosts}

        identity = (connection.kube().get(NAMESPACE, "kube-system") or {})["metadata"]["uid"]
        return next_revision(prior) | {
            "prepared": kept("prepared") | {name: inputs["hosts"][name] for name in done},
            "listed": kept("listed") | dict.fromkeys(done, inputs["allowed"]),
            "left": update.left,
            "cluster": identity,
            "identity": identity,
        }

    def refresh(self, prior: PriorState) -> Properties:
        connection, platform = connection_of(prior.inputs), _platform(prior.inputs)
        if (prepared := prior.outputs.get("prepared")) is None or connection.not_ready_reason():
            return prior.outputs
        current = [name for name in platform.in_service() if prepared.get(name) == prior.inputs["hosts"][name]]
        stale, drifted_nodes = set(drifted(self._ansible(prior.inputs), current, self.warn)), []
        if not (kube := connection.kube()).not_ready_reason():
            stale |= set(current) - {node["metadata"]["name"] for node in kube.find(NODE)}
            if drifted_nodes := apply_node_metadata(kube, declared_node_metadata(platform), dry_run=True):
                self.warn(f"The labels, taints or cordon of {', '.join(drifted_nodes)} have drifted.")
        outputs = prior.outputs | {"prepared": {name: each for name, each in prepared.items() if name not in stale}}
        return outputs | {"unmarked": True} if drifted_nodes else outputs

    def delete(self, prior: PriorState) -> None:
        if lab_was_deleted(prior.inputs):
            return
        ansible, connection = self._ansible(prior.inputs), connection_of(prior.inputs)
        # Training goes on while the API server is down, so the hosts are then asked themselves.
        is_api_down = bool(connection.server_not_ready_reason())
        if not is_api_down:
            require_no_training(connection.kube())
        control = ansible.platform.in_service("control")[0]
        ansible.run(SHIPPED / "playbooks/reset.yml", control_host=control, refuse_if_training=is_api_down)
        connection.access.forget()
        if in_maintenance := sorted(ansible.platform.hosts.keys() - ansible.platform.in_service()):
            self.warn(
                f"Not reset, since they are in maintenance: {', '.join(in_maintenance)}. Run `kubeadm reset` there."
            )

    def _ansible(self, inputs: Properties) -> Ansible:
        stack, password = connection_of(inputs).stack, inputs.get("sudo_password", "")
        return Ansible(Project.current(), stack, _platform(inputs), self.progress, password)
