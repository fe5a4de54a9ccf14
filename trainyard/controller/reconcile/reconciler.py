"""One look at one run. Every step is saved before it is acted on, so a restart repeats no training."""

import math
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from trainyard.common.api.job_kinds import restarts_pods
from trainyard.common.api.run import ENDED, Placement, State
from trainyard.common.diagnose.causes import Cause, Trouble
from trainyard.common.diagnose.first_failure import first_failure
from trainyard.common.diagnose.gpus import unhealthy_gpus
from trainyard.common.diagnose.nodes import Nodes, is_lost
from trainyard.common.diagnose.pods import Pod
from trainyard.common.diagnose.volumes import shard_disagreement
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import Object
from trainyard.controller.context import Means
from trainyard.controller.queue.placement import PLACING_SECONDS
from trainyard.controller.queue.workload import Ticket
from trainyard.controller.reconcile.admission import order_obstacle
from trainyard.controller.reconcile.completion import is_finished, left_behind
from trainyard.controller.reconcile.fabric import BY_SOCKETS
from trainyard.controller.reconcile.objects import Workload
from trainyard.controller.reconcile.progress import note_group, note_progress
from trainyard.controller.reconcile.stalls import has_stalled, stall
from trainyard.controller.reconcile.start import start_job
from trainyard.controller.reconcile.status import Record
from trainyard.controller.reconcile.working_folder import refused_volume
from trainyard.controller.settings import own_settings

# Kubelets report about a second apart, and the rank that failed first may be the last one heard of.
FAILURE_SETTLING_SECONDS = 3
# Watches tell of all that can happen to a run in training, but for what it prints and for its deadline.
STEADY_SECONDS = 10


class Life:
    def __init__(self, means: Means, run: Object, now: datetime) -> None:
        self.means, self.record = means, Record(means.kube, run, now)
        self.spec, self.status = self.record.spec, self.record.status
        self.journal = means.store.journal(run["metadata"]["uid"], self.spec["attempt"])

    @cached_property
    def ticket(self) -> Ticket | None:
        return Ticket.of(self.record, self.means.surroundings)

    def advance(self) -> bool:
        """Returns whether the run needs no more looks until it, its job or its pods change."""
        if self.status.get("released"):
            return True
        workload = Workload.of(self.means.kube, self.record.run, self.status)
        workload.let_go_of_lost(self.means.surroundings, self.record.now)
        if self.status["state"] not in ENDED:
            self._take_step(workload)
            self._save()
        if self.status["state"] in ENDED and not self._is_held(workload):
            self.status.pop("heldUntil", None)
            self.status["released"] = workload.release()
        is_asleep = self.status["state"] == State.SUSPENDED and not (workload.job or workload.earlier_pods)
        if (is_settled := is_asleep or self.status.get("released", False)) and self.ticket:
            self.ticket.give_up()
        if workload.is_placed or "jobUid" not in self.status or self.status["state"] in ENDED or self.status["stuck"]:
            self.means.turnstile.leave(self.record.run["metadata"]["uid"])
        self._save()
        return is_settled

    @property
    def rest_seconds(self) -> float:
        """How long the next look can wait, unless something changes. Looks take processor time from training."""
        if self.status.get("cause") == Cause.QUOTA:  # its turn shows in a watch
            return 3 * STEADY_SECONDS
        is_steady = self.status["state"] == State.RUNNING and not self.status.keys() & {"failingSince", "stalledSince"}
        if not is_steady or self.spec.get("holdSeconds"):  # a held pod tells of its failure only in its log
            return 0
        return max(0, min(STEADY_SECONDS, self._seconds_left))

    @property
    def _seconds_left(self) -> float:
        return (
            (self.spec["deadlineSeconds"] or math.inf) - self.status["secondsRun"] - self.record.since("runningSince")
        )

    @property
    def _is_stopped(self) -> bool:
        return self.spec.get("stoppedAttempt") == self.spec["attempt"]

    def _is_held(self, workload: Workload) -> bool:
        has_time = self.record.since("heldUntil") < 0 and not self._is_stopped
        return has_time and any(pod.is_running for pod in workload.pods)

    def _take_step(self, workload: Workload) -> None:
        if self._is_stopped:
            self._end(State.STOPPED, workload, Trouble(Cause.STOPPED, "stopped with `trainyard stop`."))
        elif self.spec.get("suspend") and not workload.all_succeeded:
            self._suspend(workload)
        elif "jobUid" not in self.status:
            self.record.say(self._start(workload))
        elif self.ticket and self.ticket.is_evicted and not is_finished(self.record, workload):
            self.status["preemptions"] = self.status.get("preemptions", 0) + 1
            self._step_back(workload, Trouble(Cause.STARTING, "queued: it was preempted, and its pods are ending"))
        elif volume := refused_volume(self.record, workload.pods):
            self.status["unwritable"] = [*self.status.get("unwritable", []), self.status.pop("files")["volume"]]
            self._step_back(workload, Trouble(Cause.STARTING, f"it may not write on {volume}, and looks for another"))
        elif self._is_split(workload):
            self._step_back(workload, Trouble(Cause.STARTING, "queued: only some of its pods found a host"))
        else:
            self._watch(workload)
            if self.ticket:
                with suppress(KubeError):  # Kueue's trouble is not the run's
                    self.ticket.keep_priority()

    def _is_split(self, workload: Workload) -> bool:
        """The hosts had room, but the scheduler has used it in another way."""
        if not (self.ticket and workload.job) or workload.is_placed or "runningSince" in self.status:
            return False
        is_late = self.record.age(workload.job["metadata"]["creationTimestamp"]) > PLACING_SECONDS
        return is_late and self.status["cause"] in (Cause.GPUS, Cause.ROOM) and any(pod.node for pod in workload.pods)

    def _step_back(self, workload: Workload, why: Trouble) -> None:
        """As for a suspension, it spends no retry, and the deadline's clock stops."""
        self._keep_logs(workload)
        self.status["suspensions"] = self.status.get("suspensions", 0) + 1
        self.record.leave_try(State.PENDING)
        self.record.say(why)

    def _suspend(self, workload: Workload) -> None:
        if workload.job or "jobUid" in self.status:
            self._keep_logs(workload)
            self.status["suspensions"] = self.status.get("suspensions", 0) + 1
        else:
            workload.clear_earlier()
        self.record.leave_try(State.SUSPENDED)
        self.record.say(Trouble(Cause.SUSPENDED, "its declaration has `suspend`."))

    def _start(self, workload: Workload) -> Trouble:
        if self.status["state"] == State.SUSPENDED:
            self.status["state"] = State.PENDING if "startedAt" in self.status else State.WAITING
        if not workload.clear_earlier():
            return Trouble(Cause.STARTING, "the pods of the last try are ending")
        if self.ticket:
            self.ticket.drop_stale()
        if self.status["state"] == State.WAITING:
            if obstacle := order_obstacle(self.record):
                return obstacle
            self.status["state"] = State.PENDING
            self._save()
            workload = Workload.of(self.means.kube, self.record.run, self.status)  # now with its inputs
        return start_job(self.means, self.record, workload, self.ticket)

    def _watch(self, workload: Workload) -> None:
        is_rigid = not restarts_pods(workload.wanted)
        lost = [each for each in self.status.get("pods", []) if not workload.still_has(each["uid"])]
        lost = [each for each in lost if not each.get("succeeded")]
        note_progress(self.means, self.record, self.journal, workload)
        held = self.journal.reports()["held"] if self.spec.get("holdSeconds") else {}
        pods = [pod.as_ended(held[pod.uid]) if pod.uid in held else pod for pod in workload.pods]
        has_failed = is_rigid and any(pod.has_failed and not pod.is_being_removed for pod in pods)
        # A batch Job, a TrainJob and some policies of the operator remove the other pods when one has failed.
        clears_up = workload.wanted["kind"] == "Job" or self.status.get("onTrainer")
        is_abandoned = workload.success and "elasticPolicy" not in workload.wanted["spec"]  # it gets no new pods
        is_aftermath = has_failed and ("failingSince" in self.status or clears_up)
        if overlap := shard_disagreement(pods):
            self._fail(workload, pods, overlap)
        elif is_finished(self.record, workload):
            self._succeed(workload)
        elif workload.job is None:  # somebody meant to stop it, so it is not tried again
            self._end(State.FAILED, workload, Trouble(Cause.REMOVED, "its job was deleted before it finished."))
        elif lost and (is_rigid or is_abandoned) and not is_aftermath:
            self._fail(workload, pods, self._loss(lost[0]))
        elif has_failed or workload.verdict("Failed"):
            self.status.setdefault("failingSince", self.record.time())
            if all(pod.has_ended for pod in pods) or self.record.since("failingSince") >= FAILURE_SETTLING_SECONDS:
                self._fail(workload, pods, None)
        elif trouble := left_behind(self.record, workload):
            self._fail(workload, pods, trouble)
        elif self._seconds_left <= 0:
            message = f"it reached its deadline of {self.spec['deadlineSeconds']} s."
            self._end(State.FAILED, workload, Trouble(Cause.DEADLINE, message))
        elif has_stalled(self.record, self.journal, self.means.harvest, pods) and (
            found := stall(self.record, self.journal, pods, own_settings({}))
        ):
            self._fail(workload, pods, found)

    def _succeed(self, workload: Workload) -> None:
        """Training again would drop the same files, so that costs no retry."""
        self._keep_logs(workload)
        note_group(self.record, self.journal, workload, None)
        if ending := next((pod.ending for pod in workload.pods if pod.ending and pod.has_succeeded), None):
            self.record.finish(State.FAILED, Trouble(Cause.NOT_KEPT, f"it trained to its end, but {ending['message']}"))
        else:
            self.record.finish(State.SUCCEEDED, None)

    def _loss(self, place: Placement) -> Trouble:
        if is_lost(self.means.surroundings.nodes().get(place["node"])):
            return Trouble(Cause.NODE_LOST, f"{place['node']} stopped answering, and took {place['pod']} with it.")
        return Trouble(Cause.REMOVED, f"{place['pod']} was removed from {place['node']} while it ran.")

    def _fail(self, workload: Workload, pods: list[Pod], known: Trouble | None) -> None:
        self._keep_logs(workload)
        logs, nodes = {pod.name: self.journal.tail(pod) for pod in pods}, self.means.surroundings.nodes()
        failure = known or first_failure([pod.before_restart() for pod in pods], logs, nodes) or _verdict(workload)
        if failure.cause in (Cause.EXIT, Cause.STALLED) and (host := _host_with_bad_gpu(pods, nodes)):
            failure = replace(
                failure, cause=Cause.BAD_GPU, message=f"{host} has an unhealthy GPU, and {failure.message}"
            )
        tries_again = self.status["retry"] < self.spec["retries"]
        with suppress(OSError):  # a full disk must not keep a run from ending
            self.journal.discard_results(workload.pods, with_metrics=tries_again)
        self.status.pop("results", None)
        self.status.pop("group", None)
        if tries_again:
            self.status.pop("metrics", None)
            self.record.leave_try(State.PENDING)
            self.status |= {"retry": self.status["retry"] + 1, "lastFailure": failure.message}
            return self.record.say(replace(failure, message=f"trying again, since {failure.message}"))
        if seconds := self.spec.get("holdSeconds"):
            self.status["heldUntil"] = self.record.time(seconds)
        return self.record.finish(State.FAILED, failure)

    def _end(self, state: State, workload: Workload, trouble: Trouble | None) -> None:
        self._keep_logs(workload)
        self.record.finish(state, trouble)

    def _keep_logs(self, workload: Workload) -> None:
        nodes = self.means.surroundings.nodes()
        reachable = [pod for pod in workload.pods if not (pod.node in nodes and is_lost(nodes[pod.node]))]
        self.means.harvest.now(self.journal, reachable)
        self.means.harvest.until_end(self.journal, reachable)

    def _save(self) -> None:
        reports = self.journal.reports()
        if reports["results"]:
            self.status["results"] = reports["results"]
        if reports["metrics"]:
            self.status["metrics"] = reports["metrics"]
        if self.status.get("onFabric") and reports.get("bySockets"):
            self.record.note_network(True, BY_SOCKETS)
        self.record.save()


def _host_with_bad_gpu(pods: list[Pod], nodes: Nodes) -> str | None:
    return next((pod.node for pod in pods if pod.gpus and unhealthy_gpus(nodes.get(pod.node, {}))), None)


def _verdict(workload: Workload) -> Trouble:
    message = (workload.verdict("Failed") or {}).get("message", "its job failed.")
    return Trouble(Cause.DEADLINE if "deadline" in message else Cause.EXIT, message)
