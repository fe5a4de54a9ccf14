"""Whether a run's job may be created now, and what the cluster's refusal of it means."""

from http import HTTPStatus

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import State, mount_path, status_of
from trainyard.common.diagnose.causes import Cause, Trouble
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import RUN, Object
from trainyard.controller.reconcile.status import Record

_PATIENCE_SECONDS = 60


def order_obstacle(record: Record) -> Trouble | None:
    """With none, the outputs that the run takes as inputs are noted in its status."""
    spec, earlier = record.spec, {}
    for name in spec["after"]:
        earlier[name] = status_of(other) if (other := _other(record, name)) else None
        if (state := (earlier[name] or {}).get("state", "Missing")) != State.SUCCEEDED:
            return Trouble(Cause.ORDER, f"queued: it comes after {name}, which is {state}")
    # Its last checkpoint may be written as late as in its grace period.
    source = _other(record, spec["resumeFrom"]) if "resumeFrom" in spec else None
    if source and not status_of(source).get("released"):
        return Trouble(Cause.ORDER, f"queued: it resumes from {spec['resumeFrom']}, which has not ended")
    inputs = {}
    for variable, name in spec.get("inputs", {}).items():
        output = (earlier.get(name) or {}).get("output")
        if not output or not all(mount_path(each.template, output["volume"]) for each in pod_sets(spec["job"])):
            return Trouble(Cause.VOLUME, f"{name} has no output on a volume that this run mounts.", lasting=True)
        inputs[variable] = output
    if inputs:
        record.status["inputs"] = inputs
    return None


def _other(record: Record, name: str) -> Object | None:
    return record.kube.get(RUN, name, record.run["metadata"]["namespace"])


def is_final_refusal(error: KubeError) -> bool:
    return error.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY) or "denied the request" in str(error)


def refusal(error: KubeError, record: Record) -> Trouble:
    if is_final_refusal(error):
        return Trouble(Cause.SETTINGS, f"the cluster refused its job: {error}")
    if error.code == HTTPStatus.CONFLICT:
        return Trouble(Cause.SETTINGS, f"a job that is not this run's has its name: {error}", lasting=True)
    cause = Cause.OPERATOR if "failed calling webhook" in str(error) else Cause.SETTINGS
    return Trouble(cause, f"its job cannot be created yet: {error}", record.since("submittedAt") > _PATIENCE_SECONDS)
