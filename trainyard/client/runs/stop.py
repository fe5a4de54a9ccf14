"""Stopping and removing runs."""

from trainyard.client.system.waiting import wait_until
from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import status_of
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import RUN, Object

# How long to wait for pods to go, on top of their grace period.
_SECONDS = 300
_ADVICE = "If its host is down, `kubectl delete node` lets go of the pods there."


def _timeout_seconds(run: Object) -> int:
    pods = (each.template["spec"] for each in pod_sets(run["spec"]["job"]))
    return _SECONDS + int(max(pod.get("terminationGracePeriodSeconds", 0) for pod in pods))


def stop_attempt(kube: Kube, run: Object) -> None:
    """Stops the current attempt, and waits until its GPUs are free. The run stays, and does not restart by itself."""
    kube.merge(run, {"spec": {"stoppedAttempt": run["spec"]["attempt"]}})

    def not_ready_reason() -> str | None:
        live = kube.current(run)
        is_over = live is None or live["spec"]["attempt"] != run["spec"]["attempt"] or status_of(live).get("released")
        return None if is_over else f"{run['metadata']['name']} still has pods. {_ADVICE}"

    wait_until(not_ready_reason, _timeout_seconds(run))


def delete_run(kube: Kube, name: str, namespace: str, owner: str) -> None:
    """Deletes the owner's run with its job, pods, code and saved logs, and waits. Its output stays on the volume."""
    run = kube.get(RUN, name, namespace)
    if run and run["spec"]["owner"] == owner:
        kube.delete(run, dependents_first=True)
        wait_until(lambda: f"{name} still has pods. {_ADVICE}" if kube.current(run) else None, _timeout_seconds(run))
