"""What keeps an applied object from being of use."""

from collections.abc import Mapping

from trainyard.diagnose.gpus import are_simulated, gpus_text, offered_gpus
from trainyard.diagnose.obstacles import worst_obstacle
from trainyard.diagnose.pods import Pod
from trainyard.kube import kinds
from trainyard.kube.client import Kube
from trainyard.kube.kinds import Kind, Object, condition, title_of

AWAITED_KINDS = (kinds.DEFINITION, kinds.VOLUME_CLAIM, kinds.DEPLOYMENT, kinds.DAEMON_SET)


def is_ready(live: Object) -> bool:
    status, kind = live.get("status", {}), Kind.of(live)
    if kind == kinds.DEFINITION:
        return condition(live, "Established") is not None
    if kind in (kinds.VOLUME, kinds.VOLUME_CLAIM):
        return status.get("phase") in ("Available", "Bound")
    if status.get("observedGeneration") != live["metadata"]["generation"]:
        return False
    if kind == kinds.DEPLOYMENT:
        wanted, counts = live["spec"]["replicas"], ["replicas", "updatedReplicas", "availableReplicas"]
    else:
        wanted, counts = status["desiredNumberScheduled"], ["updatedNumberScheduled", "numberAvailable"]
    return all(status.get(count, 0) == wanted for count in counts)


def object_obstacle(kube: Kube, value: Object) -> str | None:
    live = kube.current(value)
    if live and is_ready(live):
        return None
    labels = value["spec"].get("selector", {}).get("matchLabels")
    pods = [Pod(each) for each in kube.find(kinds.POD, value["metadata"]["namespace"], labels)] if labels else []
    for pod in pods:
        if any(container["restartCount"] for container in pod.containers):
            return f"{pod.name} keeps failing. See `kubectl logs -p -n {value['metadata']['namespace']} {pod.name}`"
    obstacle = worst_obstacle(pods, {}, [])
    return obstacle.message if obstacle and obstacle.lasting else f"waiting for {title_of(value)}"


def gpu_obstacle(kube: Kube, declared: Mapping[str, int]) -> str | None:
    nodes = {node["metadata"]["name"]: node for node in kube.find(kinds.NODE)} if declared else {}
    for name, count in declared.items():
        if (offered := offered_gpus(node := nodes.get(name, {}))) < count:
            return f"{name} offers {offered} of its {gpus_text(count, are_simulated(node))}"
    return None
