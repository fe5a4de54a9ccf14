"""Finds why a try has failed, and decides whether another follows."""

from contextlib import suppress
from dataclasses import replace

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import Placement, State, Status
from trainyard.common.diagnose.causes import HOST_FAULTS, Cause, Diagnosis
from trainyard.common.diagnose.first_failure import first_failure
from trainyard.common.diagnose.host_faults import host_fault, likely_host_fault, shows_gpu_error
from trainyard.common.diagnose.nodes import Nodes, is_lost
from trainyard.common.diagnose.pods import Pod
from trainyard.controller.context import ControllerContext
from trainyard.controller.reconcile.objects import RunObjects
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.controller.store.attempt_logs import AttemptLogs

MOST_RESTARTS = 20
"""How often an attempt restarts after faults of its hosts. Further faults count against its `retries`."""
# Kubelets report about a second apart, and the rank that failed first may be the last one heard of.
FAILURE_SETTLING_SECONDS = 3
# A rank may fail on a dead peer or a failing GPU sooner than Kubernetes reports that fault.
_SILENT_HOST_SECONDS = 75
_GPU_REPORT_SECONDS = 20
_STARTS_OF_EACH_POD = 10
_MAY_BE_THE_HOSTS = (Cause.EXIT, Cause.STALLED, Cause.CUDA, Cause.VOLUME, Cause.NEVER_JOINED)


def has_settled(context: ControllerContext, writer: StatusWriter, attempt_logs: AttemptLogs, pods: list[Pod]) -> bool:
    """Returns whether enough is known of a failure to say whose fault it is."""
    writer.status.setdefault("failingSince", writer.time())
    seconds, nodes = writer.since("failingSince"), context.cache.nodes()
    if host_fault(pods, nodes):
        return True
    if seconds < FAILURE_SETTLING_SECONDS and not all(pod.has_ended for pod in pods):
        return False
    if seconds < _SILENT_HOST_SECONDS and not context.log_collector.collect(
        attempt_logs, [pod for pod in pods if pod.is_running]
    ):
        return False
    with_gpus = [pod for pod in pods if pod.gpus and pod.has_failed]
    if seconds >= _GPU_REPORT_SECONDS or not with_gpus or likely_host_fault(pods, nodes, on_fabric=False):
        return True
    context.log_collector.collect(attempt_logs, with_gpus)
    return not any(shows_gpu_error(attempt_logs.tail(pod)[-200:]) for pod in with_gpus)


def lost_pod_diagnosis(lost: list[Placement], nodes: Nodes) -> Diagnosis:
    """Returns the diagnosis for pods that have gone or are being deleted. `lost` has those that were seen to start."""
    if not lost:
        return Diagnosis(Cause.NODE_LOST, "a host did not confirm the end of one of its pods.")
    place = max(lost, key=lambda each: is_lost(nodes.get(each["node"])))
    if is_lost(nodes.get(place["node"])):
        return Diagnosis(Cause.NODE_LOST, f"{place['node']} stopped answering, and took {place['pod']} with it.")
    return Diagnosis(Cause.REMOVED, f"{place['pod']} was removed from {place['node']} while it ran.")


def restart_loop_diagnosis(status: Status, objects: RunObjects) -> Diagnosis | None:
    """Returns a diagnosis if the operator keeps restarting pods. Its own limit leaves out pods that it replaces."""
    spec = objects.wanted["spec"]
    own_limit = spec.get("runPolicy", spec).get("backoffLimit")
    starts = status.get("replacedPods", 0) + (sum(pod.restarts for pod in objects.pods) if own_limit is None else 0)
    limit = max(own_limit or 0, _STARTS_OF_EACH_POD * sum(each.count for each in pod_sets(objects.wanted)))
    return Diagnosis(Cause.EXIT, f"its pods were restarted more than {limit} times.") if starts > limit else None


def diagnose(
    objects: RunObjects,
    pods: list[Pod],
    attempt_logs: AttemptLogs,
    nodes: Nodes,
    known: Diagnosis | None,
    on_fabric: bool,
) -> Diagnosis:
    """Returns why the try has failed. `pods` are the try's pods, with those that are held shown as ended."""
    logs = {pod.name: attempt_logs.tail(pod) for pod in pods}
    failure = known or host_fault(pods, nodes) or first_failure([pod.before_restart() for pod in pods], logs, nodes)
    failure = failure or _job_failure(objects)
    if failure.cause in _MAY_BE_THE_HOSTS and (fault := likely_host_fault(pods, nodes, on_fabric)):
        return replace(failure, cause=fault.cause, message=f"{fault.message} Then {failure.message}")
    return failure


def end_failed_try(writer: StatusWriter, attempt_logs: AttemptLogs, pods: list[Pod], failure: Diagnosis) -> None:
    """Ends the try, and either prepares the next or ends the attempt."""
    status = writer.status
    restarts = failure.cause in HOST_FAULTS and status.get("restarts", 0) < MOST_RESTARTS
    tries_again = restarts or status["retry"] < writer.spec["retries"]
    with suppress(OSError):  # a full disk must not keep a run from ending
        attempt_logs.discard_results(pods, with_metrics=tries_again)
    status.pop("results", None)
    status.pop("group", None)
    if not tries_again:
        if seconds := writer.spec.get("holdSeconds"):
            status["heldUntil"] = writer.time(seconds)
        used_up = f" It has had its {MOST_RESTARTS} restarts." if failure.cause in HOST_FAULTS else ""
        return writer.finish(State.FAILED, replace(failure, message=failure.message + used_up))
    status.pop("metrics", None)
    writer.end_try(State.PENDING)
    if restarts:
        writer.count("restarts")
    writer.count("suspensions" if restarts else "retry")
    status["lastFailure"] = failure.message
    return writer.set_reason(replace(failure, message=f"trying again, since {failure.message}"))


def _job_failure(objects: RunObjects) -> Diagnosis:
    message = (objects.job_condition("Failed") or {}).get("message", "its job failed.")
    return Diagnosis(Cause.DEADLINE if "deadline" in message else Cause.EXIT, message)
