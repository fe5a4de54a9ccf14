"""Decides when a job has really finished. The operator reports success as soon as the master has ended."""

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.first_failure import title
from trainyard.controller.reconcile.objects import RunObjects
from trainyard.controller.reconcile.status import StatusWriter

# TensorFlow's evaluator does not train, and may wait for ever for one more checkpoint.
EVALUATOR_SECONDS = 600
_MOST_RESTARTS = 3


def is_finished(writer: StatusWriter, objects: RunObjects) -> bool:
    """Returns whether every pod that trains has succeeded by itself."""
    if objects.all_succeeded:
        return True
    if not (success := objects.success):
        return False
    spec, succeeded_at = objects.wanted["spec"], success["lastTransitionTime"]
    # A batch Job counts its pods itself. With another policy, the user has told the operator to remove the rest.
    if objects.wanted["kind"] == "Job" or spec.get("runPolicy", {}).get("cleanPodPolicy", "None") != "None":
        return True
    if "elasticPolicy" in spec:  # a pod that starts later finds no training to join
        return not any(pod.is_running and pod.running_since <= succeeded_at for pod in objects.required_pods)
    waits_for_evaluator = writer.age(succeeded_at) <= EVALUATOR_SECONDS
    awaited = {each.role: each.count for each in pod_sets(objects.wanted) if each.is_required}
    awaited = {role: count for role, count in awaited.items() if role != "evaluator" or waits_for_evaluator}
    done = [each for each in writer.status.get("pods", []) if each.get("succeeded") and each["role"] in awaited]
    return len(done) >= sum(awaited.values())


def unstarted_pod_diagnosis(writer: StatusWriter, objects: RunObjects) -> Diagnosis | None:
    """Returns a diagnosis if a pod can no longer succeed, now that the operator has finished with the job."""
    if not objects.success or "elasticPolicy" in objects.wanted["spec"]:
        return None
    known = {each["uid"] for each in writer.status.get("pods", [])} | {pod.uid for pod in objects.pods}
    if len(known) < sum(each.count for each in pod_sets(objects.wanted)):
        return Diagnosis(Cause.NEVER_JOINED, "its master ended before all its pods were made, so some never ran.")
    for pod in objects.required_pods:
        if pod.restarts > _MOST_RESTARTS and not pod.has_succeeded:
            return Diagnosis(Cause.EXIT, f"{title(pod)} kept failing after the master had ended.")
        # The master's DNS name went away with its pod, so this init container would wait for ever.
        is_waiting = any(each["name"] == "init-pytorch" and "running" in each["state"] for each in pod.containers)
        if is_waiting and writer.age(objects.success["lastTransitionTime"]) > 30:
            return Diagnosis(Cause.NEVER_JOINED, f"{title(pod)} never ran: the master had ended before it could start.")
    return None
