"""All hosts as one resource: a change runs `site.yml` once, on the hosts that it concerns."""

from collections.abc import Iterator

from trainyard.errors import TrainyardError
from trainyard.hosts.runner import run_playbook
from trainyard.kube.kinds import NAMESPACE, NODE
from trainyard.provider.handler import Handler, Properties, Saved, changed_keys, connection_of, went_with_its_lab
from trainyard.spec.cluster import Site
from trainyard.spec.project import SHIPPED, Project
from trainyard.spec.volumes import MooseFsVolume, Volume


def _stale_hosts(saved: Saved | None, inputs: Properties) -> list[str]:
    prepared = saved.outputs["prepared"] if saved and saved.is_in_lab_of(inputs) else {}
    return sorted(name for name, digest in inputs["hosts"].items() if prepared.get(name) != digest)


def refusals(old: Site, new: Site) -> list[str]:
    """Changes that a built cluster cannot take."""
    found = [f"{name} cannot be removed" for name in sorted(old.hosts.keys() - new.hosts.keys())]
    for name in sorted(old.hosts.keys() & new.hosts.keys()):
        if old.hosts[name].address != new.hosts[name].address:
            found.append(f"{name} cannot leave its address {old.hosts[name].address}")
    if old.control_host != new.control_host:
        found.append(f"{old.control_host} must stay the control host")
    for key in ("pod_subnet", "service_subnet", "namespace"):
        if getattr(old.cluster, key) != getattr(new.cluster, key):
            found.append(f"`{key}` must stay {getattr(old.cluster, key)}")
    for name in sorted(old.volumes.keys() & new.volumes.keys()):
        found += _volume_refusals(name, old.volumes[name], new.volumes[name])
    return found


def _volume_refusals(name: str, before: Volume, after: Volume) -> Iterator[str]:
    if isinstance(before, MooseFsVolume) and isinstance(after, MooseFsVolume):
        if len({(each.master, each.storage_folder(name), each.port) for each in (before, after)}) > 1:
            yield f"the volume {name} would look empty with another `master`, `path` or `port`"
        if left := sorted(set(before.data_hosts) - set(after.data_hosts)):
            yield f"the volume {name} has data on {', '.join(left)}, which must stay in `chunkservers`"
    elif before != after:
        yield f"the volume {name} must keep its `kind`, `hosts` and `path`; declare another one beside it"


class FleetHandler(Handler):
    def changes(self, saved: Saved, inputs: Properties) -> list[str]:
        old, new = Site.model_validate(saved.inputs["site"]), Site.model_validate(inputs["site"])
        if saved.is_in_lab_of(inputs) and (refused := refusals(old, new)):
            raise TrainyardError(
                f"This release cannot make these changes to a built cluster: {'; '.join(refused)}. "
                "Put the stack file back as it was."
            )
        if stale := _stale_hosts(saved, inputs):
            self.note(f"Hosts to prepare: {', '.join(stale)}")
        elif not connection_of(inputs).access.exists():
            self.note("This machine lacks the cluster's credentials, and fetches them from the control host.")
        else:
            return []
        return changed_keys(saved.inputs, inputs) or ["hosts"]

    def foresee(self, saved: Saved | None, inputs: Properties) -> Properties:
        return {"cluster": saved.outputs["cluster"]} if saved and saved.is_in_lab_of(inputs) else {}

    def converge(self, saved: Saved | None, inputs: Properties) -> Properties:
        project, connection, site = Project.current(), connection_of(inputs), Site.model_validate(inputs["site"])
        stale = _stale_hosts(saved, inputs)
        limit, tags = (stale, "") if stale else ([site.control_host], "access")
        run_playbook(project.root / "site.yml", project, connection.stack, site, self.progress, limit, tags)
        connection.wait_for_server()
        system = connection.kube().get(NAMESPACE, "kube-system") or {}
        return {"prepared": inputs["hosts"], "cluster": system["metadata"]["uid"]}

    def refresh(self, saved: Saved) -> Properties:
        connection = connection_of(saved.inputs)
        if connection.obstacle():
            return saved.outputs
        nodes = {node["metadata"]["name"] for node in connection.kube().find(NODE)}
        prepared = {name: digest for name, digest in saved.outputs["prepared"].items() if name in nodes}
        return saved.outputs | {"prepared": prepared}

    def delete(self, saved: Saved) -> None:
        if went_with_its_lab(saved.inputs):
            return
        connection, site = connection_of(saved.inputs), Site.model_validate(saved.inputs["site"])
        run_playbook(SHIPPED / "playbooks/reset.yml", Project.current(), connection.stack, site, self.progress)
        connection.access.forget()
