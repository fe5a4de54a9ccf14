"""Gives a volume its owner, and fills it from its source."""

import json
from typing import Any

from trainyard.client.pod_programs import python_command
from trainyard.client.system.files import digest_of
from trainyard.client.system.waiting import wait_until
from trainyard.client.volumes.task_pod import TOP, VolumeTaskPod
from trainyard.common.api.run import HELPER_REFERENCE
from trainyard.common.kube.kinds import SECRET, Object, owner_reference

_FILLING_SECONDS = 7 * 86400


def set_owner(task: VolumeTaskPod, owner: str) -> None:
    """Runs a pod that gives the volume's root folder to `owner`, which is UID or UID:GID."""
    name = f"own-{digest_of([task.volume, task.host, owner])[:12]}"
    # Where root is squashed, chown fails, so it is skipped if the owner is right already.
    script = f'[ "$(stat --format=%u:%g {TOP})" = "$1" ] || chown "$1" {TOP}'
    words = ["sh", "-c", script, "own", owner if ":" in owner else f"{owner}:{owner}"]
    _run_to_completion(task, task.pod(name, HELPER_REFERENCE, words, None), {}, f"giving {task.volume} to {owner}")


def fill(task: VolumeTaskPod, source: dict[str, Any], image: str, owner: str, variables: dict[str, str]) -> None:
    """Runs a pod that downloads the source to the volume. `variables` reach the pod through a Secret."""
    name = f"fill-{digest_of([task.volume, task.host, source])[:12]}"
    pod = task.pod(name, image, python_command("fill", TOP, json.dumps(source)), owner, name if variables else None)
    _run_to_completion(task, pod, variables, f"filling {task.volume} from {source['url'] or source['git']}")


def _run_to_completion(task: VolumeTaskPod, pod: Object, variables: dict[str, str], doing: str) -> None:
    """Runs the pod until it succeeds. If an interrupted `pulumi up` left it running, waits for that pod instead."""
    kube, name = task.kube, pod["metadata"]["name"]
    wait_until(lambda: _terminating_reason(kube.current(pod)), 120, interval=0.3)
    secret = kube.apply(SECRET.new(name, task.namespace, stringData=variables)) if variables else None
    live = kube.current(pod) or kube.create(pod)
    if secret:
        kube.merge(secret, {"metadata": {"ownerReferences": [owner_reference(live)]}})
    task.wait(pod, lambda current: current.has_succeeded, _FILLING_SECONDS, doing)
    kube.delete(pod)


def _terminating_reason(live: Object | None) -> str | None:
    return "an earlier pod is ending" if live and "deletionTimestamp" in live["metadata"] else None
