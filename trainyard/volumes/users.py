"""Who uses a volume now."""

from trainyard.diagnose.nodes import is_lost
from trainyard.diagnose.pods import Pod
from trainyard.kube.client import Kube
from trainyard.kube.kinds import NODE, POD, UNFINISHED
from trainyard.run_api import claims_of


def pods_using(kube: Kube, namespace: str, volume: str) -> list[Pod]:
    pods = (pod for pod in map(Pod, kube.find(POD, namespace, fields=UNFINISHED)) if pod.node and not pod.has_ended)
    using = [pod for pod in pods if volume in claims_of(pod.data["spec"]).values()]
    lost = {name for name in {pod.node for pod in using} if is_lost(kube.get(NODE, name))}
    return [pod for pod in using if pod.node not in lost]
