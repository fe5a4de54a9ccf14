"""Chooses where an attempt's working folder is kept, and points its job there."""

import copy
import os

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.mounts import claims_of
from trainyard.common.api.run import PREPARING_CONTAINER, SUPERVISOR_REFERENCE, folder_name
from trainyard.common.api.settings import ClusterSettings
from trainyard.common.api.store import files_path, pods_url
from trainyard.common.diagnose.pods import Pod
from trainyard.common.kube.kinds import VOLUME_CLAIM, Object
from trainyard.controller.context import ControllerContext
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.pod.api import CODE, CODE_VOLUME, KEPT, KEPT_VOLUME, STORE_VARIABLE, kept_folder


def with_kept_files(job: Object, context: ControllerContext, writer: StatusWriter, cluster: ClusterSettings) -> Object:
    """Returns the job with this release's supervisor, and its kept files on a shared volume or in the store."""
    job = copy.deepcopy(job)
    pods = [each.template["spec"] for each in pod_sets(job)]
    for container in (each for pod in pods for each in pod.get("initContainers", [])):
        if container.get("image") == SUPERVISOR_REFERENCE:  # a host would keep an older image under the fixed tag
            container["image"] = cluster.get("supervisor", SUPERVISOR_REFERENCE)
    context.store.attempt_logs(writer.run["metadata"]["uid"], writer.spec["attempt"]).begin()
    for pod in filter(_kept_mount, pods):
        if volume := _choose_volume(context, writer, cluster):
            _use_volume(pod, volume, f"{job['metadata']['namespace']}/{volume}" in cluster.get("volumes", {}))
        else:
            path = files_path(writer.run["metadata"]["uid"], writer.spec["attempt"])
            context.store.open_files(
                writer.run["metadata"]["uid"], writer.spec["attempt"], writer.spec.get("resumes", False)
            )
            for container in _own_containers(pod):
                container.setdefault("env", []).append({"name": STORE_VARIABLE, "value": pods_url(path)})
    return job


def refused_volume(writer: StatusWriter, pods: list[Pod]) -> str | None:
    """Returns the volume that was chosen for the run, if its first try has found that it may not write there."""
    status, failed = writer.status, (pod.failed_container for pod in pods)
    is_refused = any(
        each and each["name"] == PREPARING_CONTAINER and each["state"]["terminated"]["exitCode"] == os.EX_CANTCREAT
        for each in failed
    )
    may_choose_again = "output" not in writer.spec and "startedAt" not in status
    return status["files"]["volume"] if is_refused and may_choose_again and "files" in status else None


def _kept_mount(pod: Object) -> Object | None:
    return next((each for each in pod["containers"][0].get("volumeMounts", []) if each["mountPath"] == KEPT), None)


def _own_containers(pod: Object) -> list[Object]:
    return [pod["containers"][0], *(each for each in pod["initContainers"] if each["name"] == PREPARING_CONTAINER)]


def _choose_volume(context: ControllerContext, writer: StatusWriter, cluster: ClusterSettings) -> str | None:
    """Returns the volume for the kept files, or None for the store. The choice holds for all tries of the attempt."""
    status, metadata = writer.status, writer.run["metadata"]
    if "files" not in status and not status.get("filesInStore"):
        offered = cluster.get("sharedVolumes", {}).get(metadata["namespace"], [])
        untried = (name for name in offered if name not in status.get("unwritable", []))
        usable = (name for name in untried if _is_shared(context.kube.get(VOLUME_CLAIM, name, metadata["namespace"])))
        if volume := status["output"]["volume"] if "output" in status else next(usable, None):
            status["files"] = {"volume": volume, "folder": f"{kept_folder(metadata['name'])}/{folder_name(status)}"}
        else:
            status["filesInStore"] = True
    return status["files"]["volume"] if "files" in status else None


def _is_shared(claim: Object | None) -> bool:
    is_there = claim is not None and "deletionTimestamp" not in claim["metadata"]
    return bool(is_there and claim and "ReadWriteMany" in claim["spec"].get("accessModes", []))


def _use_volume(pod: Object, volume: str, only_copies: bool) -> None:
    """Keeps the pod's files on the volume.

    HDFS has neither modes nor links, so with `only_copies` the working folder stays on the pod's disk and is copied.
    """
    # The kubelet may hang on a pod that names one claim twice.
    name = next((own for own, claim in claims_of(pod).items() if claim == volume), KEPT_VOLUME)
    pod["volumes"] = [each for each in pod["volumes"] if each["name"] != KEPT_VOLUME]
    if name == KEPT_VOLUME:
        pod["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": volume}})
    shared = {"name": name, "mountPath": CODE, "subPathExpr": f"{(_kept_mount(pod) or {})['subPathExpr']}/shared"}
    for container in _own_containers(pod):
        mounts = [each | {"name": name} if each["name"] == KEPT_VOLUME else each for each in container["volumeMounts"]]
        if not only_copies and any(each["name"] == CODE_VOLUME for each in mounts):
            mounts = [each for each in mounts if each["name"] != CODE_VOLUME]
            mounts += [] if container["name"] == PREPARING_CONTAINER else [shared]
        container["volumeMounts"] = mounts
