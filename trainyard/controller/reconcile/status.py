"""A run's status while the controller works on it."""

import copy
from datetime import datetime, timedelta

from trainyard.common.api.run import Spec, State, Status, status_of
from trainyard.common.diagnose.causes import Diagnosis
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import Object

_LONGEST_MESSAGE = 2000


class StatusWriter:
    def __init__(self, kube: Kube, run: Object, now: datetime) -> None:
        self.kube, self.run, self.now = kube, run, now
        self.spec: Spec = run["spec"]
        self.status: Status = copy.deepcopy(status_of(run))
        if "attemptName" not in self.status:
            self._begin_attempt()

    def _begin_attempt(self) -> None:
        # With the time in it, a run that is removed and added again does not resume from old checkpoints.
        name = f"{self.spec['attempt']}-{self.now:%Y%m%d-%H%M%S}"
        self.status |= {"attemptName": name, "retry": 0, "secondsRun": 0, "submittedAt": self.time()}
        if output := self.spec.get("output"):
            self.status["output"] = {"volume": output["volume"], "folder": f"{output['folder']}/{name}"}

    def set_reason(self, diagnosis: Diagnosis | None) -> None:
        """Sets the status's message, cause and `stuck` from the diagnosis, or clears them if it is None."""
        self.status["message"] = diagnosis.message[:_LONGEST_MESSAGE] if diagnosis else ""
        self.status["cause"] = diagnosis.cause if diagnosis else ""
        self.status["stuck"] = bool(diagnosis and diagnosis.is_permanent)

    def set_network(self, on_fabric: bool, fallback: str) -> None:
        """Records whether this try uses RDMA, and why it falls back to TCP if it does."""
        if on_fabric or fallback or "onFabric" in self.status:
            self.status |= {"onFabric": on_fabric, "fallback": fallback}

    def finish(self, state: State, diagnosis: Diagnosis | None) -> None:
        """Ends the attempt in the given state."""
        self._stop_clock()
        self.status |= {"state": state, "finishedAt": self.time()}
        self.status["lastLines"] = list(diagnosis.last_lines if diagnosis else [])
        self.set_reason(diagnosis)

    def end_try(self, state: State) -> None:
        """Ends the current try. The caller counts the retry or suspension, which gives the next job its name."""
        self._stop_clock()
        self.status |= {"state": state, "pods": []}
        self.status.pop("jobUid", None)
        self.status.pop("group", None)

    def _stop_clock(self) -> None:
        self.status["secondsRun"] += round(self.since("runningSince"))
        self.status.pop("runningSince", None)
        self.status.pop("failingSince", None)
        self.status.pop("stalledSince", None)

    def save(self) -> None:
        """Writes the status to the cluster if it has changed."""
        if self.status != self.run.get("status"):
            self.run = self.kube.replace(self.run | {"status": self.status}, "status")

    def time(self, later_seconds: int = 0) -> str:
        """Returns the time of this reconcile, plus `later_seconds`, as a Kubernetes timestamp."""
        return f"{self.now + timedelta(seconds=later_seconds):%Y-%m-%dT%H:%M:%SZ}"

    def age(self, time: str) -> float:
        """Returns the seconds from the timestamp to this reconcile."""
        return (self.now - datetime.fromisoformat(time)).total_seconds()

    def since(self, field: str) -> float:
        """Returns the seconds since the time in a status field, or 0 if the field is not set."""
        time = self.status.get(field)
        return self.age(str(time)) if time else 0
