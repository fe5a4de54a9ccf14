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
    name = f"own-{digest_of([task.volume, task.host, owner])[:12]}"
    # Where root counts for nothing, a folder that has the right owner must not be touched.
    script = f'[ "$(stat --format=%u:%g {TOP})" = "$1" ] || chown "$1" {TOP}'
    words = ["sh", "-c", script, "own", owner if ":" in owner else f"{owner}:{owner}"]
    _finish(task, task.pod(name, HELPER_REFERENCE, words, None), {}, f"giving {task.volume} to {owner}")


def fill(task: VolumeTaskPod, source: dict[str, Any], image: str, owner: str, variables: dict[str, str]) -> None:
    name = f"fill-{digest_of([task.volume, task.host, source])[:12]}"
    pod = task.pod(name, image, python_command("fill", TOP, json.dumps(source)), owner, name if variables else None)
    _finish(task, pod, variables, f"filling {task.volume} from {source['url'] or source['git']}")


def _finish(task: VolumeTaskPod, pod: Object, variables: dict[str, str], doing: str) -> None:
    """The pod of an interrupted `up` goes on, and the next one waits for that."""
    kube, name = task.kube, pod["metadata"]["name"]
    wait_until(lambda: _leftover(kube.current(pod)), 120, interval=0.3)
    secret = kube.apply(SECRET.new(name, task.namespace, stringData=variables)) if variables else None
    live = kube.current(pod) or kube.create(pod)
    if secret:
        kube.merge(secret, {"metadata": {"ownerReferences": [owner_reference(live)]}})
    task.wait(pod, lambda now: now.has_succeeded, _FILLING_SECONDS, doing)
    kube.delete(pod)


def _leftover(live: Object | None) -> str | None:
    return "an earlier pod is ending" if live and "deletionTimestamp" in live["metadata"] else None
