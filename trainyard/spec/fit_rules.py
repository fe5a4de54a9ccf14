"""Whether the declared hosts and volumes can carry a run. Paths are below the run's own key."""

from collections import Counter
from collections.abc import Iterator

from trainyard.spec.cluster import Site
from trainyard.spec.problems import Finding, KeyPath, suggestion
from trainyard.spec.roles import for_role, kind_of, pod_counts
from trainyard.spec.run import RunSpec
from trainyard.spec.volumes import HostPathVolume


def fit_findings(spec: RunSpec, site: Site) -> Iterator[Finding]:
    named: list[tuple[KeyPath, str]] = [(("volumes", name), name) for name in spec.volumes]
    hosts = set(site.hosts_with("worker"))
    if not hosts:
        yield (), "no host can run it. Give one the role `worker`."
        return
    for path, name in [*named, *([(("output",), spec.output)] if spec.output else [])]:
        volume = site.volumes.get(name)
        if volume is None:
            yield path, f"there is no volume {name!r}. {suggestion(name, site.volumes)}"
        elif isinstance(volume, HostPathVolume) and not (hosts := hosts & set(volume.hosts)):
            yield path, f"no worker has {name} and the run's other volumes. Add one to its `hosts`."
            return
    yield from _room(spec, [site.hosts[name].offered_gpus for name in hosts])


def _room(spec: RunSpec, offered: list[int]) -> Iterator[Finding]:
    counts = pod_counts(spec)
    if spec.elastic:
        counts["worker"] = spec.elastic.min_nodes
    pods = Counter[int]()  # by the GPUs that each takes
    for role, count in counts.items():
        pods[for_role(spec, role).gpus] += 0 if role == "launcher" else count
    holds_a_port = spec.host_network and kind_of(spec) not in ("batch", "mpi")
    for gpus, wanted in pods.items():
        if gpus > max(offered):
            yield ("gpus",), f"asks for {gpus} GPUs a node, and no worker has over {max(offered)}. Lower it."
        elif (spec.spread or holds_a_port) and wanted > (hosts := sum(count >= gpus for count in offered)):
            key = "spread" if spec.spread else "host_network"
            yield ("nodes",), f"with `{key}`, {wanted} pods need as many hosts, and {hosts} fit. Lower it."
        elif gpus and wanted > (fitting := sum(count // gpus for count in offered)):
            yield ("nodes",), f"the workers' GPUs fit {fitting} pods of {gpus}, not {wanted}. Lower it."
        else:
            continue
        return
    if (total := sum(gpus * wanted for gpus, wanted in pods.items())) > sum(offered):
        yield ("roles",), f"ask for {total} GPUs in all, and the workers have {sum(offered)}. Lower them."
