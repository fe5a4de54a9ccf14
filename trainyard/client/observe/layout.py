"""`map`: which rank is on which host, with which GPUs and volumes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from trainyard.client.observe.status import HostStatus, collect_status
from trainyard.client.runs.exec import exec_output, pods_of
from trainyard.client.runs.target import Target
from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import has_ended, status_of
from trainyard.common.diagnose.gpus import gpus_text
from trainyard.common.kube.kinds import Object
from trainyard.pod.api import CODE, KEPT

# NVIDIA's container toolkit sets the variable to `void` once it has given the pod its device files.
_LIST_DEVICES = "ls -d /dev/nvidia[0-9]* 2> /dev/null || printenv NVIDIA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class RankPlacement:
    """Describes where one pod runs, and which GPUs and volumes it has."""

    run: str
    rank: int
    role: str
    host: str
    gpus: str
    devices: list[str]
    """The pod's GPU devices. They are known only while the pod runs."""
    volumes: dict[str, str]
    is_over: bool


@dataclass(frozen=True)
class Layout:
    hosts: dict[str, HostStatus | None]
    runs: dict[str, Object]
    placements: list[RankPlacement]

    def placements_on(self, host: str) -> list[RankPlacement]:
        """Returns the pods on a host, with those of ended runs last."""
        return sorted(
            (placement for placement in self.placements if placement.host == host),
            key=lambda placement: placement.is_over,
        )


def layout_of(target: Target, names: Sequence[str]) -> Layout:
    """Collects the hosts and the placements of the named runs, or of all the target's runs if none is named."""
    status = collect_status(target)
    runs = {name: target.run(name) for name in names} or {name: run for name, run in status.runs.items() if run}
    devices = _devices(target, [run for run in runs.values() if not status_of(run).get("released")])
    placements = [placement for name, run in runs.items() for placement in placements_of(name, run, devices)]
    hosts = {
        name: status.hosts.get(name) for name in sorted({*status.hosts, *(placement.host for placement in placements)})
    }
    return Layout(hosts, runs, placements)


def _devices(target: Target, runs: list[Object]) -> dict[str, list[str]]:
    """Returns each running pod's GPU devices, by pod uid. It asks the pods, since the API server has no record."""
    pods = [pod for run in runs for pod in pods_of(target, run) if pod.gpus and pod.is_running]
    with ThreadPoolExecutor(16) as threads:
        printed = threads.map(lambda pod: exec_output(target, pod, "sh", "-c", _LIST_DEVICES), pods)
        return {pod.uid: text.replace(",", " ").split() for pod, text in zip(pods, printed, strict=True) if text}


def placements_of(name: str, run: Object, devices: dict[str, list[str]]) -> list[RankPlacement]:
    """Returns where each of the run's pods is. `devices` holds their GPU devices by pod uid, where known."""
    templates = {each.role: each.template["spec"] for each in pod_sets(run["spec"]["job"])}
    placements = []
    for pod in status_of(run).get("pods", []):
        placements.append(
            RankPlacement(
                run=name,
                rank=pod["rank"],
                role=pod["role"],
                host=pod["node"],
                gpus=gpus_text(pod["gpus"], pod["simulated"]) if pod["gpus"] else "no GPU",
                devices=devices.get(pod["uid"], []),
                volumes=_volumes(templates[pod["role"]]),
                is_over=has_ended(run) and "heldUntil" not in status_of(run),
            )
        )
    return placements


def _volumes(pod_spec: Object) -> dict[str, str]:
    persistent = {each["name"] for each in pod_spec.get("volumes", []) if not {"emptyDir", "configMap"} & each.keys()}
    persistent.discard("trainyard-copies")
    mounts = [
        each for each in pod_spec["containers"][0].get("volumeMounts", []) if each["mountPath"] not in (CODE, KEPT)
    ]
    return {mount["name"]: mount["mountPath"] for mount in mounts if mount["name"] in persistent}


def layout_text(layout: Layout) -> str:
    """Formats the layout as text: each host with its pods, then the runs that are on no host."""
    lines = []
    for name, host in layout.hosts.items():
        lines.append(f"{name}: {host}" if host else name)
        for placement in layout.placements_on(name):
            gpus = placement.gpus + (f" ({', '.join(placement.devices)})" if placement.devices else "")
            volumes = [f"{volume} at {path}" for volume, path in placement.volumes.items()]
            state = status_of(layout.runs[placement.run])["state"]
            pod = f"{placement.run} node rank {placement.rank} ({placement.role}, {state})"
            lines.append(f"  {pod}: {'; '.join([gpus, *volumes])}")
    placed = {placement.run for placement in layout.placements}
    unplaced = [f"  {name}: {status_of(run)['state']}" for name, run in layout.runs.items() if name not in placed]
    return "\n".join(lines + (["On no host", *unplaced] if unplaced else []))
