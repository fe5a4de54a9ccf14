"""Moves an attempt to new folders when pods on a lost host may still write in the old ones.

Such a host may come back at any time, and finish writes that it began long before. So the next try gets folders under
a new name, its init container moves the files there, and the paths inside its pods stay the same.
"""

import copy

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import YARN_LABEL, Placement, Spec, Status, folder_name
from trainyard.common.api.try_job import ATTEMPT
from trainyard.common.diagnose.nodes import Nodes, is_lost
from trainyard.common.kube.kinds import Object
from trainyard.controller.context import ControllerContext
from trainyard.controller.reconcile.objects import RunObjects
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.controller.store.attempt_logs import AttemptLogs


def can_fence(spec: Spec) -> bool:
    """Returns whether the run's pods reach their folders only through mounts that can be pointed elsewhere."""
    templates = [each.template for each in pod_sets(spec["job"])]
    is_on_yarn = any(YARN_LABEL in each.get("metadata", {}).get("labels", {}) for each in templates)
    return "protocol" in spec and not is_on_yarn


def let_go_of_lost_pods(context: ControllerContext, writer: StatusWriter, objects: RunObjects) -> None:
    """Removes the pods whose hosts will not confirm their end, once the status says that the folders must move."""
    is_fenced, nodes = can_fence(writer.spec), context.cache.nodes()
    lost = objects.pods_on_lost_hosts(nodes, writer.now, after_grace=not is_fenced)
    lost += objects.pods_that_cannot_end(nodes, writer.now) if is_fenced else []
    if not all(pod.has_ended for pod in lost):
        writer.status["hasLostPods"] = True
        writer.save()
    for pod in lost:
        context.kube.delete(pod.data, at_once=True)


def must_leave_folders(writer: StatusWriter, lost: list[Placement], nodes: Nodes) -> bool:
    """Returns whether a pod of this try may still write from a lost host, so that no other pod may take its place."""
    has_lost_pods = writer.status.get("hasLostPods") or any(is_lost(nodes.get(each["node"])) for each in lost)
    return has_lost_pods and can_fence(writer.spec)


def choose_new_folders(writer: StatusWriter, attempt_logs: AttemptLogs) -> None:
    """Gives the attempt's folders a new name if they need one, and closes the store to the pods of earlier tries."""
    status = writer.status
    if status.pop("hasLostPods", False) and can_fence(writer.spec):
        status["folders"] = [*status.get("folders", [status["attemptName"]]), writer.new_folder_name()]
    if "folders" in status:
        attempt_logs.set_writer(folder_name(status))


def in_current_folders(job: Object, status: Status) -> Object:
    """Returns the job with its mounts pointed at the folders' present name."""
    if "folders" not in status:
        return job
    job = copy.deepcopy(job)
    for pod in (each.template["spec"] for each in pod_sets(job)):
        for mount in (each for each in pod["containers"][0].get("volumeMounts", []) if "subPathExpr" in each):
            mount["subPathExpr"] = mount["subPathExpr"].replace(ATTEMPT, folder_name(status))
    return job


def note_moved_folders(status: Status) -> None:
    """Points `output` and `files` at the new folders. Call it once a pod has started, and so has moved the files."""
    for place in filter(None, (status.get("output"), status.get("files"))):
        place["folder"] = f"{place['folder'].rpartition('/')[0]}/{folder_name(status)}"
