"""Waits for runs in the program. In the provider, a wait would hold up other work, and a failure would stop it."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pulumi

from trainyard.errors import TrainyardError
from trainyard.kube.kinds import RUN, Object
from trainyard.resources.scope import Scope
from trainyard.run_api import State, has_ended, status_of
from trainyard.runs.summary import LOST, account, summary


class Outcomes:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.failed: list[str] = []
        self._began = time.time()
        self._give_up = threading.Event()
        self._threads = ThreadPoolExecutor(max(1, len(scope.stack.runs)))

    def of(self, name: str, resource: Any) -> pulumi.Output[Any]:
        return pulumi.Output.from_input(resource.submitted).apply(lambda time: self._await(name, resource, time))

    async def _await(self, name: str, resource: pulumi.Resource, submitted: float) -> dict[str, Any]:
        from trainyard.runs.following import follow

        loop, stack = asyncio.get_running_loop(), self.scope.stack
        if self.scope.connection.obstacle():  # in a preview only
            return {}

        def report(message: str) -> None:
            loop.call_soon_threadsafe(lambda: pulumi.log.info(message, resource, ephemeral=True))

        try:
            kube = self.scope.connection.kube()
            run = await loop.run_in_executor(self._threads, kube.get, RUN, name, stack.site.cluster.namespace)
            if run is None:
                advice = f"It does not train again unless you ask: `trainyard rerun {name} -s {stack.name}`."
                pulumi.log.warn(f"The cluster no longer has {name}. {advice}", resource)
                return {"state": LOST}
            is_ours = not pulumi.runtime.is_dry_run() and (submitted >= self._began or not has_ended(run))
            if is_ours:
                goal = stack.runs[name].spec.wait
                run = await loop.run_in_executor(self._threads, follow, kube, run, goal, report, self._give_up)
        except TrainyardError as error:
            self._fail(name, str(error), resource)
            return {}
        self._tell(run, resource, is_ours)
        return summary(run)

    def _tell(self, run: Object, resource: pulumi.Resource, is_ours: bool) -> None:
        status, name = status_of(run), run["metadata"]["name"]
        which = f"{name} -s {self.scope.stack.name}"
        if is_ours and (status["state"] in (State.FAILED, State.STOPPED) or status.get("stuck")):
            logs = f"\nAll of its log: trainyard logs {which}" if "startedAt" in status else ""
            self._fail(name, account(run) + logs, resource)
        elif is_ours:
            next_steps = f"Next: `trainyard logs {which}`, or `trainyard status -s {self.scope.stack.name}`."
            pulumi.log.info(f"{account(run)}\n{next_steps}", resource)
        elif status["state"] == State.FAILED:
            advice = f"It stays so until its code or declaration changes, or until `trainyard rerun {which}`."
            pulumi.log.warn(f"{name} failed earlier: {status['message']} {advice}", resource)

    def _fail(self, name: str, message: str, resource: pulumi.Resource) -> None:
        self.failed.append(name)
        self._give_up.set()  # the others go on training, and the next `up` attaches to them
        pulumi.log.error(message, resource)
