"""Waits for runs in the Pulumi program. In the provider, a wait would delay other work and a failure would stop it."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pulumi

from trainyard.client.connection.cluster import Connection
from trainyard.client.runs.listing import cached, recent, recent_client
from trainyard.client.runs.summary import LOST, status_text, summary
from trainyard.client.runs.wait import WaitReason, follow, wait_reason
from trainyard.client.system.progress import Report
from trainyard.common.api.run import State, has_ended, status_of
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import RUN, Object
from trainyard.spec.loading.run_entries import MOST_RUNS

_BEGAN = time.time()


@dataclass(frozen=True)
class WaitGoal:
    wait: str
    suspend: bool


@dataclass(frozen=True)
class _Outcome:
    run: Object | None
    wait_reason: WaitReason | None = None
    is_ours: bool = False
    """Whether this `up` submitted the attempt or attached to it, and so fails if the attempt fails."""


def _is_suspended(run: Object) -> bool:
    return bool(run["spec"].get("suspend")) and status_of(run)["state"] == State.SUSPENDED


class RunWaiter:
    def __init__(self, connection: Connection, namespace: str) -> None:
        self.connection, self.namespace = connection, namespace
        self.failed: list[str] = []
        self._cancel = threading.Event()
        self._threads = ThreadPoolExecutor(MOST_RUNS)

    def of(self, name: str, resource: Any, goal: WaitGoal) -> pulumi.Output[Any]:
        """Returns the run's summary, as an output that resolves once the run has got as far as its `wait` says."""
        submitted: pulumi.Output[float] = resource.submitted
        return submitted.apply(lambda at: self._await(name, resource, goal, at))

    async def _await(self, name: str, resource: pulumi.Resource, goal: WaitGoal, submitted: float) -> dict[str, Any]:
        loop = asyncio.get_running_loop()

        def report(message: str) -> None:
            loop.call_soon_threadsafe(lambda: pulumi.log.info(message, resource, ephemeral=True))

        try:
            if (kube := recent_client(self.connection)) is None:  # in a preview only
                return {}
            run = cached(kube, name, self.namespace) if submitted < _BEGAN else None
            if run and (has_ended(run) or (goal.suspend and _is_suspended(run))):  # there is no need for a thread
                outcome = _Outcome(run, wait_reason(kube, run))
            else:
                outcome = await loop.run_in_executor(self._threads, self._outcome, kube, name, goal, submitted, report)
        except TrainyardError as error:
            self._fail(name, str(error), resource)
            return {}
        self._log_outcome(name, outcome, resource)
        return summary(outcome.run) if outcome.run else {"state": LOST}

    def _outcome(self, kube: Kube, name: str, goal: WaitGoal, submitted: float, report: Report) -> _Outcome:
        run = recent(kube, name, self.namespace) if submitted < _BEGAN else kube.get(RUN, name, self.namespace)
        if run and submitted < _BEGAN and not has_ended(run):  # this `up` may have changed its `suspend`
            run = run if run["spec"].get("suspend") == goal.suspend else kube.current(run)
        if run is None:
            return _Outcome(None)
        waiting = wait_reason(kube, run)
        if pulumi.runtime.is_dry_run() or (submitted < _BEGAN and (has_ended(run) or waiting or _is_suspended(run))):
            return _Outcome(run, waiting)
        run = follow(kube, run, goal.wait, report, self._cancel)
        return _Outcome(run, wait_reason(kube, run), is_ours=True)

    def _log_outcome(self, name: str, outcome: _Outcome, resource: pulumi.Resource) -> None:
        stack = self.connection.stack
        rerun, logs = f"`trainyard rerun {name} -s {stack}`", f"`trainyard logs {name} -s {stack}`"
        if outcome.run is None:
            return pulumi.log.warn(f"The cluster no longer has {name}. It trains again only with {rerun}.", resource)
        status = status_of(outcome.run)
        why = f"The fix: `trainyard why {name} -s {stack}`"
        if outcome.wait_reason and outcome.wait_reason.is_intended:
            pulumi.log.info(f"{name} does not start yet: {outcome.wait_reason.message}", resource)
        elif outcome.wait_reason and outcome.is_ours:
            self._fail(name, f"{name} cannot start: {outcome.wait_reason.message}\n{why}", resource)
        elif outcome.wait_reason:
            pulumi.log.warn(f"{name} still cannot start: {outcome.wait_reason.message}", resource)
        elif outcome.is_ours and status["state"] in (State.FAILED, State.STOPPED):
            self._fail(name, f"{status_text(outcome.run)}\nAll of its log: {logs}\n{why}", resource)
        elif outcome.is_ours:
            pulumi.log.info(f"{status_text(outcome.run)}\nNext: {logs}, or `trainyard status -s {stack}`.", resource)
        elif status["state"] == State.FAILED:
            advice = f"It stays so until its code or declaration changes, or until {rerun}."
            pulumi.log.warn(f"{name} failed earlier: {status['message']} {advice}", resource)
        return None

    def _fail(self, name: str, message: str, resource: pulumi.Resource) -> None:
        self.failed.append(name)
        self._cancel.set()  # the others go on training, and the next `up` attaches to them
        pulumi.log.error(message, resource)
