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

# NVIDIA's toolkit voids the variable once it has given the pod its device files.
_LIST_DEVICES = "ls -d /dev/nvidia[0-9]* 2> /dev/null || printenv NVIDIA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class RankPlacement:
    """One pod on its host."""

    run: str
    rank: int
    role: str
    host: str
    gpus: str
    devices: list[str]
    """Only a pod that runs can tell which GPUs it has."""
    volumes: dict[str, str]
    is_over: bool


@dataclass(frozen=True)
class Layout:
    hosts: dict[str, HostStatus | None]
    runs: dict[str, Object]
    seats: list[RankPlacement]

    def placements_on(self, host: str) -> list[RankPlacement]:
        return sorted((seat for seat in self.seats if seat.host == host), key=lambda seat: seat.is_over)


def layout_of(target: Target, names: Sequence[str]) -> Layout:
    facts = collect_status(target)
    runs = {name: target.run(name) for name in names} or {name: run for name, run in facts.runs.items() if run}
    devices = _devices(target, [run for run in runs.values() if not status_of(run).get("released")])
    seats = [seat for name, run in runs.items() for seat in _placements(name, run, devices)]
    hosts = {name: facts.hosts.get(name) for name in sorted({*facts.hosts, *(seat.host for seat in seats)})}
    return Layout(hosts, runs, seats)


def _devices(target: Target, runs: list[Object]) -> dict[str, list[str]]:
    """By the pod's uid. Kubernetes keeps no record of them outside the host."""
    pods = [pod for run in runs for pod in pods_of(target, run) if pod.gpus and pod.is_running]
    with ThreadPoolExecutor(16) as threads:
        printed = threads.map(lambda pod: exec_output(target, pod, "sh", "-c", _LIST_DEVICES), pods)
        return {pod.uid: text.replace(",", " ").split() for pod, text in zip(pods, printed, strict=True) if text}


def _placements(name: str, run: Object, devices: dict[str, list[str]]) -> list[RankPlacement]:
    templates = {each.role: each.template["spec"] for each in pod_sets(run["spec"]["job"])}
    seats = []
    for place in status_of(run).get("pods", []):
        seats.append(
            RankPlacement(
                run=name,
                rank=place["rank"],
                role=place["role"],
                host=place["node"],
                gpus=gpus_text(place["gpus"], place["simulated"]) if place["gpus"] else "no GPU",
                devices=devices.get(place["uid"], []),
                volumes=_volumes(templates[place["role"]]),
                is_over=has_ended(run) and "heldUntil" not in status_of(run),
            )
        )
    return seats


def _volumes(pod_spec: Object) -> dict[str, str]:
    lasting = {each["name"] for each in pod_spec.get("volumes", []) if not {"emptyDir", "configMap"} & each.keys()}
    lasting.discard("trainyard-copies")
    mounts = [
        each for each in pod_spec["containers"][0].get("volumeMounts", []) if each["mountPath"] not in (CODE, KEPT)
    ]
    return {mount["name"]: mount["mountPath"] for mount in mounts if mount["name"] in lasting}


def layout_text(layout: Layout) -> str:
    lines = []
    for name, host in layout.hosts.items():
        lines.append(f"{name}: {host}" if host else name)
        for seat in layout.placements_on(name):
            gpus = seat.gpus + (f" ({', '.join(seat.devices)})" if seat.devices else "")
            volumes = [f"{volume} at {path}" for volume, path in seat.volumes.items()]
            state = status_of(layout.runs[seat.run])["state"]
            lines.append(f"  {seat.run} rank {seat.rank} ({seat.role}, {state}): {'; '.join([gpus, *volumes])}")
    seated = {seat.run for seat in layout.seats}
    unplaced = [f"  {name}: {status_of(run)['state']}" for name, run in layout.runs.items() if name not in seated]
    return "\n".join(lines + (["On no host", *unplaced] if unplaced else []))
