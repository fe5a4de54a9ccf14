"""`why`: finds the root cause of a run's state, and the fix. It adds checks that the controller cannot make."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from trainyard.client.federation.status import federation_status
from trainyard.client.observe.queues import gpu_holders, listed, queue_position_text
from trainyard.client.runs.exec import exec_output, pods_of
from trainyard.client.runs.staleness import stale_runs
from trainyard.client.runs.store import stored_lines, usage
from trainyard.client.runs.summary import try_text
from trainyard.client.runs.target import Target
from trainyard.client.runs.wait import wait_reason
from trainyard.common.api.job_kinds import min_pods
from trainyard.common.api.mounts import claims_of
from trainyard.common.api.people import is_one_off
from trainyard.common.api.run import CONTROLLER_NAME, SYSTEM_NAMESPACE, State, has_ended, status_of
from trainyard.common.api.store import STACKS_FILE
from trainyard.common.diagnose.causes import FIXES, HOST_FAULTS, Cause, Diagnosis
from trainyard.common.diagnose.first_failure import title
from trainyard.common.diagnose.nodes import is_lost
from trainyard.common.diagnose.rendezvous import joined_addresses
from trainyard.common.diagnose.volumes import unhealthy_volume
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import DEPLOYMENT, NODE, Object

# Ranks take a while to import their framework.
_JOINING_SECONDS = 15
_MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'\s*\Z")


@dataclass(frozen=True)
class Explanation:
    run: str
    state: str
    cause: str | None
    message: str
    fix: str | None = None
    last_lines: Sequence[str] = ()

    def __str__(self) -> str:
        lines = [f"{self.run}: {self.state}: {self.message}", *(f"  | {line}" for line in self.last_lines)]
        return "\n".join(lines + ([f"Fix: {self.fix}"] if self.fix else []))


def explain(target: Target, run: Object) -> Explanation:
    """Returns why the run is in its state. If an earlier run blocks it, explains that run's state instead."""
    name, status = run["metadata"]["name"], status_of(run)
    state = str(status["state"])
    waiting = wait_reason(target.kube, run)
    if waiting and waiting.blocking_run and waiting.blocking_run is not run:
        root = explain(target, waiting.blocking_run)
        return replace(root, run=name, state=state, message=f"{waiting.message[:-1]}: {root.message}")
    diagnosis = _diagnosis(target, run)
    if diagnosis is None and state == State.SUCCEEDED:
        return Explanation(name, state, None, status.get("message") or "nothing went wrong.")
    if diagnosis is None and status.get("fallback"):
        return Explanation(name, state, None, f"it trains, but fell back to TCP, since {status['fallback']}")
    if diagnosis is None:
        retried = f" This is {try_text(status)}, since {status['lastFailure']}" if "lastFailure" in status else ""
        rounds, sites = (
            (f" {federation.progress}.", federation.lines()) if (federation := federation_status(status)) else ("", [])
        )
        return Explanation(
            name,
            state,
            None,
            f"nothing is known to be wrong.{retried}{rounds}",
            last_lines=sites or _stack_traces(target, run),
        )
    fix = FIXES[diagnosis.cause].format(run=f"{name} -s {target.connection.stack}" if target.connection.stack else name)
    if diagnosis.cause == Cause.EXIT and (missing := _MISSING_MODULE.search("\n".join(diagnosis.last_lines))):
        fix = (
            f"If {missing[1]} is your own code, see that it is under `code`. "
            "If it is a package, add it to the run's `requirements`. Then run `pulumi up`."
        )
    if is_one_off(run):
        fix = re.sub(r"(, and|\. Then) run `pulumi up`", r"\1 start it again with `trainyard run`", fix)
    if diagnosis.cause in HOST_FAULTS and not has_ended(run):
        fix = "None is needed for the run: it goes on from its folder, and spends no retry."
    return Explanation(
        name, state, diagnosis.cause, diagnosis.message, fix, diagnosis.last_lines or _stack_traces(target, run)
    )


def _diagnosis(target: Target, run: Object) -> Diagnosis | None:
    checks: list[Callable[[Target, Object], Diagnosis | None]]
    checks = (
        []
        if has_ended(run)
        else [
            _controller_down,
            _node_lost,
            _volume_unhealthy,
            _operator_down,
            _in_queue,
            _gpus_held,
            _not_joined,
            _federation_waiting,
        ]
    )
    for check in checks:
        with suppress(KubeError):  # a researcher may be allowed to see one namespace only
            if found := check(target, run):
                return found
    status = status_of(run)
    if status["state"] in (State.RUNNING, State.SUCCEEDED):
        if group := status.get("group"):
            return Diagnosis(Cause.NO_GROUP, group)
        if idle := status.get("idleGpus"):
            return Diagnosis(Cause.IDLE_GPUS, idle)
        stale = stale_runs(target.runs()).get(run["metadata"]["name"]) if run["spec"]["after"] else None
        return Diagnosis(Cause.OLD_INPUT, stale) if stale else None
    cause = Cause(status["cause"]) if status.get("cause") in list(Cause) else Cause.STARTING
    message = status.get("message") or "the controller has not looked at it yet."
    return Diagnosis(cause, message, last_lines=status.get("lastLines", []))


def _is_down(target: Target, name: str, namespace: str) -> bool:
    return not (target.kube.get(DEPLOYMENT, name, namespace) or {}).get("status", {}).get("availableReplicas")


def _controller_down(target: Target, _run: Object) -> Diagnosis | None:
    if not _is_down(target, CONTROLLER_NAME, SYSTEM_NAMESPACE):
        return None
    return Diagnosis(Cause.CONTROLLER, "trainyard's controller is down, so no run starts, retries or is seen to end.")


def _operator_down(target: Target, run: Object) -> Diagnosis | None:
    status, job = status_of(run), run["spec"]["job"]
    waits = status.get("cause") in (Cause.TOO_LARGE, Cause.QUOTA)
    if job["kind"] == "Job" or status["state"] != State.PENDING or waits or len(pods_of(target, run)) >= min_pods(job):
        return None
    cluster_usage = None if "jobUid" in status else usage(target.kube)
    if status.get("onTrainer") if cluster_usage is None else cluster_usage["trainer"]:
        is_down, name = _is_down(target, "trainer", "kubeflow-system"), "Trainer, in kubeflow-system,"
    else:
        is_down, name = _is_down(target, "training-operator", "kubeflow"), "the training-operator"
    return Diagnosis(Cause.OPERATOR, f"{name} is down, so its pods are not created.") if is_down else None


def _node_lost(target: Target, run: Object) -> Diagnosis | None:
    pods = [pod for pod in pods_of(target, run) if pod.node and not pod.has_ended]
    lost = {name for name in {pod.node for pod in pods} if is_lost(target.kube.get(NODE, name))}
    if pod := next((pod for pod in pods if pod.node in lost), None):
        message = (
            f"{pod.node} has stopped answering, and has {pod.name}. After `host_timeout`, the run restarts without it."
        )
        return Diagnosis(Cause.NODE_LOST, message)
    return None


def _volume_unhealthy(target: Target, run: Object) -> Diagnosis | None:
    """Checks the volumes of running pods, which hang without an error if a volume does not answer."""
    pods = [pod for pod in pods_of(target, run) if pod.is_running and claims_of(pod.data["spec"])]
    nodes = {name: target.kube.get(NODE, name) or {} for name in {pod.node for pod in pods}}
    return unhealthy_volume(pods, nodes, with_full=True)


def _gpus_held(target: Target, run: Object) -> Diagnosis | None:
    if (status := status_of(run)).get("cause") != Cause.GPUS:
        return None
    named = [
        f"{each['title']}{'' if each['namespace'] == target.namespace else ' in ' + each['namespace']} "
        f"holds {each['gpus']} on {each['node']}"
        for each in gpu_holders(target.kube)
    ]
    return Diagnosis(Cause.GPUS, f"{status['message']} In use: {listed(named, '; ') or 'none any more'}.")


def _in_queue(target: Target, run: Object) -> Diagnosis | None:
    if (status := status_of(run)).get("cause") != Cause.QUOTA or not (cluster_usage := usage(target.kube)):
        return None
    place = queue_position_text(cluster_usage["queues"], target.namespace, run["metadata"]["name"])
    return Diagnosis(Cause.QUOTA, f"{status['message']} {place}".strip())


def _stack_traces(target: Target, run: Object) -> list[str]:
    with suppress(KubeError):
        if status_of(run).get("hasStacks"):
            return ["When it last stalled:", *stored_lines(target.kube, run, run["spec"]["attempt"], STACKS_FILE)]
    return []


def _federation_waiting(_target: Target, run: Object) -> Diagnosis | None:
    if (status := status_of(run))["state"] != State.RUNNING:
        return None
    if (federation := federation_status(status)) and federation.waiting:
        return Diagnosis(Cause.FEDERATION, f"{federation.progress}.", last_lines=federation.lines())
    link = str(status.get("results", {}).get("coordinator"))
    return Diagnosis(Cause.FEDERATION, link) if link.startswith("the coordinator at ") else None


def _not_joined(target: Target, run: Object) -> Diagnosis | None:
    """Finds ranks that have not connected to the master. PyTorch would wait for them for 30 minutes in silence."""
    since = status_of(run).get("runningSince")
    seconds = (datetime.now(UTC) - datetime.fromisoformat(since)).total_seconds() if since else 0
    pods = pods_of(target, run) if seconds > _JOINING_SECONDS and run["spec"]["job"]["kind"] == "PyTorchJob" else []
    if len(pods) < 2 or pods[0].role != "master":
        return None
    variables = {each["name"]: each.get("value", "") for each in pods[0].data["spec"]["containers"][0]["env"]}
    sockets = exec_output(target, pods[0], "sh", "-c", "cat /proc/net/tcp /proc/net/tcp6; true") or ""
    joined = joined_addresses(sockets, int(variables.get("MASTER_PORT", 0)))
    missing = [pod for pod in pods[1:] if joined is not None and pod.status.get("podIP") not in joined]
    if missing:
        more = f" Nor have {len(missing) - 1} more." if missing[1:] else ""
        return Diagnosis(
            Cause.NEVER_JOINED, f"{title(missing[0])} has not joined the master after {seconds:.0f} s.{more}"
        )
    return None
