"""Keeps the end of each pod's log, so that it outlives the pod."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from trainyard.diagnose.pods import Pod
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import CONFIG_MAP, Object, owner_reference
from trainyard.run_api import logs_name

LINES_READ = 10_000
ATTEMPTS_KEPT = 5
# For all pods together. A ConfigMap holds 1 MiB.
BYTES_KEPT = 512_000


def read_logs(kube: Kube, pods: Sequence[Pod]) -> dict[str, list[str]]:
    def read(pod: Pod) -> list[str]:
        try:
            return list(kube.log(pod.data, pod.telling_container, last=LINES_READ))
        except KubeError:  # it never started, or its node is gone
            return []

    with ThreadPoolExecutor(8) as threads:
        return dict(zip((pod.name for pod in pods), threads.map(read, pods), strict=True))


def save_logs(kube: Kube, run: Object, pods: Sequence[Pod], logs: Mapping[str, Sequence[str]]) -> None:
    if not any(logs.values()):
        return
    name, namespace, attempt = run["metadata"]["name"], run["metadata"]["namespace"], run["spec"]["attempt"]
    data = {str(pod.rank): _tail(logs[pod.name], BYTES_KEPT // len(pods)) for pod in pods}
    metadata = {"ownerReferences": [owner_reference(run)]}
    kube.apply(CONFIG_MAP.new(logs_name(name, attempt), namespace, metadata=metadata, data=data))
    if attempt > ATTEMPTS_KEPT:
        kube.delete(CONFIG_MAP.new(logs_name(name, attempt - ATTEMPTS_KEPT), namespace))


def _tail(lines: Sequence[str], room: int) -> str:
    whole = "\n".join(lines).encode()
    return (whole if len(whole) <= room else whole[-room:].partition(b"\n")[2]).decode()
