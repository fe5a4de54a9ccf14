"""One look at one run. Every step is saved before it is acted on, so a restart repeats no training."""

import copy
from datetime import datetime
from http import HTTPStatus

from trainyard.controller.logs import read_logs, save_logs
from trainyard.controller.workload import Workload
from trainyard.diagnose.first_failure import Failure, first_failure
from trainyard.diagnose.logs import results_in
from trainyard.diagnose.obstacles import worst_obstacle
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import RUN, Object, condition
from trainyard.run_api import ENDED, Spec, State, Status, status_of

# Kubelets report about a second apart, and the rank that failed first may be the last one heard of.
FAILURE_SETTLING_SECONDS = 3
# The operator calls a job done when its master is. Workers may still be writing their checkpoints.
STRAGGLER_SECONDS = 600


class Life:
    def __init__(self, kube: Kube, run: Object, now: datetime) -> None:
        self.kube, self.run, self.now = kube, run, now
        self.spec: Spec = run["spec"]
        self.status: Status = copy.deepcopy(status_of(run))
        if "attemptName" not in self.status:
            self._begin_attempt()

    def advance(self) -> None:
        if self.status.get("released"):
            return
        workload = Workload.of(self.kube, self.run, self.status)
        if self.status["state"] not in ENDED:
            self._take_step(workload)
            self._save()
        if self.status["state"] in ENDED:
            self.status["released"] = workload.release()
            self._save()

    def _take_step(self, workload: Workload) -> None:
        if self.spec.get("stoppedAttempt") == self.spec["attempt"]:
            self._end(State.STOPPED, workload, "stopped with `trainyard stop`.")
        elif "jobUid" in self.status:
            self._watch(workload)
        else:
            self._start(workload)

    def _begin_attempt(self) -> None:
        # With the time in it, a run that is removed and added again does not resume from old checkpoints.
        name = f"{self.spec['attempt']}-{self.now:%Y%m%d-%H%M%S}"
        self.status |= {"attemptName": name, "retry": 0, "secondsRun": 0, "submittedAt": self._time()}
        if output := self.spec.get("output"):
            self.status["output"] = {"volume": output["volume"], "folder": f"{output['folder']}/{name}"}

    def _start(self, workload: Workload) -> None:
        if not workload.clear_earlier():
            return self._say("the pods of the last try are ending")
        if self.status["state"] == State.WAITING and self._waits_for_others():
            return None
        self.status["state"] = State.PENDING
        self._save()
        try:
            self.status["jobUid"] = workload.create_job()
        except KubeError as error:
            if error.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY) or "denied the request" in str(
                error
            ):
                return self._end(State.FAILED, workload, f"the cluster refused its job: {error}")
            return self._say(f"its job cannot be created yet: {error}", stuck=self._since("submittedAt") > 60)
        return self._say("the operator is creating its pods")

    def _waits_for_others(self) -> bool:
        for name in self.spec["after"]:
            other = self.kube.get(RUN, name, self.run["metadata"]["namespace"])
            state = status_of(other)["state"] if other else "Missing"
            if state != State.SUCCEEDED:
                self._say(f"queued: it comes after {name}, which is {state}")
                return True
        return False

    def _watch(self, workload: Workload) -> None:
        lost = [each for each in self.status.get("pods", []) if not workload.still_has(each["uid"])]
        self._note_progress(workload)
        if workload.all_succeeded:
            self._end(State.SUCCEEDED, workload)
        elif workload.job is None:  # somebody meant to stop it, so it is not tried again
            self._end(State.FAILED, workload, "its job was deleted before it finished.")
        elif lost:
            self._fail(workload, Failure(f"{lost[0]['pod']} was removed from {lost[0]['node']} while it ran."))
        elif any(pod.has_failed for pod in workload.pods) or condition(workload.job, "Failed"):
            self.status.setdefault("failingSince", self._time())
            if all(pod.has_ended for pod in workload.pods) or self._since("failingSince") >= FAILURE_SETTLING_SECONDS:
                self._fail(workload)
        elif (done := condition(workload.job, "Succeeded")) and self._age(
            done["lastTransitionTime"]
        ) > STRAGGLER_SECONDS:
            self._end(
                State.SUCCEEDED, workload, f"workers still ran {STRAGGLER_SECONDS} s after the master, and were ended."
            )
        elif 0 < self.spec["deadlineSeconds"] <= self.status["secondsRun"] + self._since("runningSince"):
            self._end(State.FAILED, workload, f"it reached its deadline of {self.spec['deadlineSeconds']} s.")

    def _note_progress(self, workload: Workload) -> None:
        known = {each["uid"]: each for each in self.status.get("pods", [])}
        started = [pod for pod in workload.pods if pod.has_started]
        if started:
            self.status["pods"] = [known.get(pod.uid) or workload.placement(pod) for pod in started]
            self.status.setdefault("startedAt", self._time())
        if len(started) >= workload.pods_wanted:
            self.status["state"] = State.RUNNING
            self.status.setdefault("runningSince", self._time())
            self._say("")
        elif obstacle := worst_obstacle(workload.pods):
            self._say(obstacle.message, obstacle.lasting)

    def _fail(self, workload: Workload, known: Failure | None = None) -> None:
        logs = self._keep_logs(workload)
        verdict = condition(workload.job or {}, "Failed") or {}
        failure = known or first_failure(workload.pods, logs) or Failure(verdict.get("message", "its job failed."))
        self.status["lastLines"] = list(failure.last_lines)
        if self.status["retry"] >= self.spec["retries"]:
            return self._finish(State.FAILED, failure.message)
        self._stop_clock()
        self.status |= {"retry": self.status["retry"] + 1, "state": State.PENDING, "pods": []}
        del self.status["jobUid"]
        return self._say(f"trying again, since {failure.message}")

    def _end(self, state: State, workload: Workload, message: str = "") -> None:
        self._keep_logs(workload)
        self.status.pop("lastLines", None)
        self._finish(state, message)

    def _finish(self, state: State, message: str) -> None:
        self._stop_clock()
        self.status |= {"state": state, "finishedAt": self._time()}
        self._say(message)

    def _keep_logs(self, workload: Workload) -> dict[str, list[str]]:
        logs = read_logs(self.kube, workload.pods)
        save_logs(self.kube, self.run, workload.pods, logs)
        lines = sorted(line for log in logs.values() for line in log if "trainyard-result" in line)
        self.status["results"] = self.status.get("results", {}) | results_in(lines)
        return logs

    def _stop_clock(self) -> None:
        self.status["secondsRun"] += round(self._since("runningSince"))
        self.status.pop("runningSince", None)
        self.status.pop("failingSince", None)

    def _say(self, message: str, stuck: bool = False) -> None:
        self.status |= {"message": message[:2000], "stuck": stuck}

    def _save(self) -> None:
        if self.status != self.run.get("status"):
            self.run = self.kube.replace(self.run | {"status": self.status}, "status")

    def _time(self) -> str:
        return f"{self.now:%Y-%m-%dT%H:%M:%SZ}"

    def _age(self, time: str) -> float:
        return (self.now - datetime.fromisoformat(time)).total_seconds()

    def _since(self, field: str) -> float:
        time = self.status.get(field)
        return self._age(str(time)) if time else 0
