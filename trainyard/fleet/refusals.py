"""Changes that a built cluster cannot take, known from the two declarations alone."""

from collections.abc import Iterator

from trainyard.spec.cluster import Site
from trainyard.spec.volumes import MooseFsVolume, Volume


def refusals(old: Site, new: Site) -> list[str]:
    found = [*_hosts(old, new), *_control(old, new), *_version(old, new)]
    for key in ("pod_subnet", "service_subnet", "namespace"):
        if getattr(old.cluster, key) != getattr(new.cluster, key):
            found.append(f"`{key}` must stay {getattr(old.cluster, key)}")
    for name in sorted(old.volumes.keys() & new.volumes.keys()):
        found += _volume(name, old.volumes[name], new.volumes[name])
    return found


def _hosts(old: Site, new: Site) -> Iterator[str]:
    for name in sorted(old.hosts.keys() & new.hosts.keys()):
        before, after = old.hosts[name], new.hosts[name]
        if before.address != after.address:
            yield f"{name} cannot leave its address {before.address} unless it is removed first"
        if before.data_root != after.data_root:
            yield f"{name} cannot get another `data_root` unless it is removed first"
        if "control" in before.roles and "control" not in after.roles:
            yield f"{name} cannot give up the role `control` unless it is removed first"
        if before.system != after.system:
            yield f"{name} keeps the `system` that it was installed with"


def _control(old: Site, new: Site) -> Iterator[str]:
    if not set(before := old.hosts_with("control")) & set(new.hosts_with("control")):
        yield f"{' or '.join(before)} must stay a control host until the new ones have joined"


def _version(old: Site, new: Site) -> Iterator[str]:
    before, after = (int(site.cluster.kubernetes.partition(".")[2]) for site in (old, new))
    if after < before:
        yield f"Kubernetes cannot go back from 1.{before} to 1.{after}"
    elif after > before + 1:
        yield f"Kubernetes must go from 1.{before} to 1.{before + 1} first"
    elif after > before and len({(site.cluster.endpoint, *site.hosts_with("control")) for site in (old, new)}) > 1:
        yield "an upgrade may wait for busy hosts, so `endpoint` and the control hosts must change in another `up`"


def _volume(name: str, before: Volume, after: Volume) -> Iterator[str]:
    if isinstance(before, MooseFsVolume) and isinstance(after, MooseFsVolume):
        if len({(each.master, each.storage_folder(name), each.port) for each in (before, after)}) > 1:
            yield f"the volume {name} would look empty with another `master`, `path` or `port`"
        if left := sorted(set(before.data_hosts) - set(after.data_hosts)):
            yield f"the volume {name} has data on {', '.join(left)}, which must stay in `chunkservers`"
    elif before != after and not before.kind == after.kind == "claim":
        yield f"the volume {name} must keep its `kind`, `hosts` and `path`; declare another one beside it"
