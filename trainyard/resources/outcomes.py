"""Waits for runs in the program. In the provider, a wait would hold up other work, and a failure would stop it."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import pulumi

from trainyard.errors import TrainyardError
from trainyard.kube.kinds import RUN, Object
from trainyard.resources.scope import Scope
from trainyard.run_api import State, has_ended, status_of
from trainyard.runs.following import follow, hindrance
from trainyard.runs.summary import LOST, account, summary
from trainyard.system.progress import Report


@dataclass(frozen=True)
class _Outcome:
    run: Object | None
    hindrance: str | None = None
    is_ours: bool = False
    """This `up` submitted the attempt or attached to it, and so fails if it does."""


class Outcomes:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.failed: list[str] = []
        self._began = time.time()
        self._give_up = threading.Event()
        self._threads = ThreadPoolExecutor(max(1, len(scope.stack.runs)))

    def of(self, name: str, resource: Any) -> pulumi.Output[Any]:
        """The run's summary, once it has got as far as its `wait` says."""
        return pulumi.Output.from_input(resource.submitted).apply(partial(self._await, name, resource))

    async def _await(self, name: str, resource: pulumi.Resource, submitted: float) -> dict[str, Any]:
        loop = asyncio.get_running_loop()
        if self.scope.connection.obstacle():  # in a preview only
            return {}

        def report(message: str) -> None:
            loop.call_soon_threadsafe(lambda: pulumi.log.info(message, resource, ephemeral=True))

        try:
            outcome = await loop.run_in_executor(self._threads, self._outcome, name, submitted, report)
        except TrainyardError as error:
            self._fail(name, str(error), resource)
            return {}
        self._tell(name, outcome, resource)
        return summary(outcome.run) if outcome.run else {"state": LOST}

    def _outcome(self, name: str, submitted: float, report: Report) -> _Outcome:
        kube, stack = self.scope.connection.kube(), self.scope.stack
        run = kube.get(RUN, name, stack.site.cluster.namespace)
        if run is None:
            return _Outcome(None)
        hindered = hindrance(kube, run)
        if pulumi.runtime.is_dry_run() or (submitted < self._began and (has_ended(run) or hindered)):
            return _Outcome(run, hindered)
        run = follow(kube, run, stack.runs[name].spec.wait, report, self._give_up)
        return _Outcome(run, hindrance(kube, run), is_ours=True)

    def _tell(self, name: str, outcome: _Outcome, resource: pulumi.Resource) -> None:
        stack = self.scope.stack.name
        rerun, logs = f"`trainyard rerun {name} -s {stack}`", f"`trainyard logs {name} -s {stack}`"
        if outcome.run is None:
            return pulumi.log.warn(f"The cluster no longer has {name}. It trains again only with {rerun}.", resource)
        status = status_of(outcome.run)
        if outcome.hindrance and outcome.is_ours:
            self._fail(name, f"{name} cannot start: {outcome.hindrance}", resource)
        elif outcome.hindrance:
            pulumi.log.warn(f"{name} still cannot start: {outcome.hindrance}", resource)
        elif outcome.is_ours and status["state"] in (State.FAILED, State.STOPPED):
            self._fail(name, f"{account(outcome.run)}\nAll of its log: {logs}", resource)
        elif outcome.is_ours:
            pulumi.log.info(f"{account(outcome.run)}\nNext: {logs}, or `trainyard status -s {stack}`.", resource)
        elif status["state"] == State.FAILED:
            advice = f"It stays so until its code or declaration changes, or until {rerun}."
            pulumi.log.warn(f"{name} failed earlier: {status['message']} {advice}", resource)
        return None

    def _fail(self, name: str, message: str, resource: pulumi.Resource) -> None:
        self.failed.append(name)
        self._give_up.set()  # the others go on training, and the next `up` attaches to them
        pulumi.log.error(message, resource)
