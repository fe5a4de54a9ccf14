"""Waits for a run, for as long as training takes. Giving up the wait never affects the run."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from trainyard.client.runs.store import is_controller_alive
from trainyard.client.system.progress import Report
from trainyard.common.api.run import State, has_ended, lead_pod, status_of
from trainyard.common.diagnose.logs import is_internal, text_of
from trainyard.common.diagnose.pending import is_queued
from trainyard.common.diagnose.pods import Pod
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import POD, RUN, Object

# How long the API server or the controller may be unreachable. A controller that is only behind is waited for.
_PATIENCE_SECONDS = 180
_PROGRESS_SECONDS = 5
# For all runs together. A thousand that each asked at their own pace would take the API server from the controller.
_LOOKS_A_SECOND, _LOG_READS_A_SECOND = 50, 10
_followed: set[object] = set()


@dataclass(frozen=True)
class WaitReason:
    message: str
    blocking_run: Object | None
    is_intended: bool = False
    """The wait is intended, because an earlier run is suspended. It does not fail `pulumi up`."""


def wait_reason(kube: Kube, run: Object) -> WaitReason | None:
    """Returns why the run will not start unless somebody acts. The cause may be in this run or an earlier one."""
    unvisited, seen = [run], set[str]()
    while unvisited:
        each = unvisited.pop()
        status, name = status_of(each), each["metadata"]["name"]
        if status.get("stuck"):
            return WaitReason(status["message"] if each is run else f"it waits for {name}, which cannot start.", each)
        if each is not run and each["spec"].get("suspend") and not has_ended(each):
            return WaitReason(f"it waits for {name}, which is suspended.", each, is_intended=True)
        if each is not run and status["state"] in (State.FAILED, State.STOPPED):
            return WaitReason(f"it waits for {name}, which is {status['state']}.", each)
        for earlier in set(each["spec"]["after"]) - seen if status["state"] == State.WAITING else ():
            if (found := kube.get(RUN, earlier, run["metadata"]["namespace"])) is None:
                return WaitReason(f"it waits for {earlier}, which the cluster does not have.", None)
            seen.add(earlier)
            unvisited.append(found)
    return None


def has_reached(run: Object, goal: str) -> bool:
    """Tells whether the run has reached `goal`, which a run that has ended or is suspended always has."""
    status = status_of(run)
    if goal == "submitted" or has_ended(run):
        return True
    if run["spec"].get("suspend"):
        return status["state"] == State.SUSPENDED
    return goal == "started" and (status["state"] == State.RUNNING or is_queued(status.get("message", "")))


def follow(kube: Kube, run: Object, goal: str, report: Report, give_up: threading.Event) -> Object:
    """Reports progress until the run reaches `goal`, is blocked, or `give_up` is set. Returns the latest `Run`."""
    _followed.add(own := object())
    try:
        return _follow(kube, run, goal, report, give_up)
    finally:
        _followed.remove(own)


def _follow(kube: Kube, run: Object, goal: str, report: Report, give_up: threading.Event) -> Object:
    name = run["metadata"]["name"]
    started = last_contact = last_log_read = controller_seen = time.monotonic()
    reported = last_line = ""
    while not has_reached(run, goal):
        now, status = time.monotonic(), status_of(run)
        if "attemptName" not in status and now - controller_seen > _PATIENCE_SECONDS / 2:
            controller_seen = _last_sign_of_life(kube, name, controller_seen)
        progress = status.get("message") or str(status["state"]).lower()
        log_seconds = max(_PROGRESS_SECONDS, len(_followed) / _LOG_READS_A_SECOND)
        if status["state"] == State.RUNNING and now - last_log_read > log_seconds:
            last_log_read, last_line = now, _last_line(kube, run)
        progress += f": {last_line}" if last_line and status["state"] == State.RUNNING else ""
        if progress != reported:
            report(reported := progress)
        # Short runs are noticed at once, and long ones cost the server little.
        if give_up.wait(max(min(0.2 + (now - started) / 200, 2), len(_followed) / _LOOKS_A_SECOND)):
            break
        try:
            if wait_reason(kube, run):
                break
            live, last_contact = kube.current(run), now
        except KubeError as error:
            if error.is_transient and now - last_contact < _PATIENCE_SECONDS:
                continue
            raise TrainyardError(f"{error}\n{name} goes on, and the next `pulumi up` attaches to it.") from None
        if live is None:
            raise TrainyardError(f"{name} was deleted from the cluster.")
        run = live
    return run


def _last_sign_of_life(kube: Kube, name: str, before: float) -> float:
    """Returns when the controller last answered. Raises if that is too long ago."""
    if is_controller_alive(kube):
        return time.monotonic()
    if time.monotonic() - before > _PATIENCE_SECONDS:
        raise TrainyardError(f"The controller is down, so {name} waits. See `kubectl get pods -n trainyard-system`.")
    return before


def _last_line(kube: Kube, run: Object) -> str:
    with suppress(KubeError):
        if pod := kube.get(POD, lead_pod(status_of(run)["pods"])["pod"], run["metadata"]["namespace"]):
            lines = [line for line in kube.log(pod, Pod(pod).main_container, last=5) if not is_internal(line)]
            return "".join(map(text_of, lines[-1:]))[:200]
    return ""
