"""Checks that a run fits the declared hosts and volumes. Paths are below the run's own key."""

from collections import Counter
from collections.abc import Iterator

from trainyard.spec.derive.roles import for_role, kind_of, pod_counts
from trainyard.spec.loading.problems import Finding, KeyPath, suggestion
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.platform.host import Host
from trainyard.spec.platform.volumes import HostPathVolume
from trainyard.spec.rules.spark import yarn_fit_findings
from trainyard.spec.run import RunSpec


def fit_findings(spec: RunSpec, platform: PlatformSpec) -> Iterator[Finding]:
    """Yields a finding for each volume, queue, host or device that the run needs and the platform lacks."""
    named: list[tuple[KeyPath, str]] = [(("volumes", name), name) for name in spec.volumes]
    named += [(("shard", "volume"), spec.shard.volume)] if spec.shard else []
    hosts = set(platform.hosts_with("worker"))
    if not hosts:
        yield (), "no host can run it. Give one the role `worker`."
        return
    for path, name in [*named, *([(("output",), spec.output)] if spec.output else [])]:
        volume = platform.volumes.get(name)
        if volume is None:
            yield path, f"there is no volume {name!r}. {suggestion(name, platform.volumes)}"
        elif isinstance(volume, HostPathVolume) and volume.hosts and not (hosts := hosts & set(volume.hosts)):
            yield path, f"no worker has {name} and the run's other volumes. Add one to its `hosts`."
            return
    output = platform.volumes.get(spec.output or "")
    if (
        "/" in (spec.resume_from or "")
        and isinstance(output, HostPathVolume)
        and output.hosts[1:]
        and "nodeSelector" not in str(spec.pod)
    ):
        yield ("resume_from",), f"each host has its own {spec.output}. Name the run, or the host in a `nodeSelector`."
    if spec.priority != "normal" and not platform.teams:
        yield ("priority",), "needs queues, which come with `trainyard:teams`. Declare a team, or remove it."
    yield from yarn_fit_findings(spec, platform)
    yield from _device_findings(spec, "gpus", [platform.hosts[name].offered_gpus for name in hosts])
    yield from _slice_findings(spec, [platform.hosts[name] for name in hosts])
    if any(for_role(spec, role).npus for role in pod_counts(spec)):
        yield from _device_findings(spec, "npus", [platform.hosts[name].npus for name in hosts])


def _slice_findings(spec: RunSpec, hosts: list[Host]) -> Iterator[Finding]:
    most = max((for_role(spec, role).gpus for role in pod_counts(spec) if role != "launcher"), default=0)
    fitting = [host for host in hosts if host.offered_gpus >= most]
    if most > 1 and fitting and all(host.nvidia.time_slices > 1 for host in fitting):
        yield (
            ("gpus",),
            f"asks for {most} a node, but those hosts have `time_slices`, and a pod gets one slice. Lower it.",
        )


def _device_findings(spec: RunSpec, key: str, offered: list[int]) -> Iterator[Finding]:
    counts, noun = pod_counts(spec), f"{key[:-1].upper()}s"
    if spec.elastic:
        counts["worker"] = spec.elastic.min_nodes
    pods = Counter[int]()  # by the devices that each takes
    for role, count in counts.items():
        pods[getattr(for_role(spec, role), key)] += 0 if role == "launcher" else count
    holds_a_port = spec.host_network and kind_of(spec) not in ("batch", "mpi")
    for each, wanted in pods.items():
        if each > max(offered):
            yield (key,), f"asks for {each} {noun} a node, and no worker has over {max(offered)}. Lower it."
        elif (spec.spread or holds_a_port) and wanted > (hosts := sum(count >= each for count in offered)):
            reason = "spread" if spec.spread else "host_network"
            yield ("nodes",), f"with `{reason}`, {wanted} pods need as many hosts, and {hosts} fit. Lower it."
        elif each and wanted > (fitting := sum(count // each for count in offered)):
            asked = f"asks for {wanted} nodes with `{key}: {each}`, and the workers have room for {fitting}"
            yield ("nodes",), f"{asked}. Lower `nodes` or `{key}`, or add a host."
        else:
            continue
        return
    if (total := sum(each * wanted for each, wanted in pods.items())) > sum(offered):
        yield ("roles",), f"ask for {total} {noun} in all, and the workers have {sum(offered)}. Lower them."
