"""Reconciles one run once. Every step is saved before it is acted on, so a restart repeats no training."""

import math
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from trainyard.common.api.job_kinds import restarts_pods
from trainyard.common.api.run import ENDED, Placement, State
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.first_failure import first_failure
from trainyard.common.diagnose.gpus import unhealthy_gpus
from trainyard.common.diagnose.nodes import Nodes, is_lost
from trainyard.common.diagnose.pods import Pod
from trainyard.common.diagnose.volumes import shard_disagreement
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import Object
from trainyard.controller.context import ControllerContext
from trainyard.controller.queue.placement import PLACING_SECONDS
from trainyard.controller.queue.workload import KueueWorkload
from trainyard.controller.reconcile.admission import dependency_wait_reason
from trainyard.controller.reconcile.completion import is_finished, unstarted_pod_diagnosis
from trainyard.controller.reconcile.fabric import BY_SOCKETS
from trainyard.controller.reconcile.objects import RunObjects
from trainyard.controller.reconcile.progress import update_group, update_progress
from trainyard.controller.reconcile.stalls import has_stalled, stall_diagnosis
from trainyard.controller.reconcile.start import start_job
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.controller.reconcile.working_folder import refused_volume
from trainyard.controller.settings import cluster_settings

# Kubelets report about a second apart, and the rank that failed first may be the last one heard of.
FAILURE_SETTLING_SECONDS = 3
# Watches report every change to a training run except its output and its deadline. Those are checked this often.
STEADY_SECONDS = 10


class RunReconciler:
    def __init__(self, context: ControllerContext, run: Object, now: datetime) -> None:
        self.context, self.writer = context, StatusWriter(context.kube, run, now)
        self.spec, self.status = self.writer.spec, self.writer.status
        self.attempt_logs = context.store.attempt_logs(run["metadata"]["uid"], self.spec["attempt"])

    @cached_property
    def workload(self) -> KueueWorkload | None:
        """Returns the run's place in the queue, or None if its namespace has no queue."""
        return KueueWorkload.of(self.writer, self.context.cache)

    def reconcile(self) -> bool:
        """Moves the run one step on. Returns whether it is settled until the run, its job or its pods change."""
        if self.status.get("released"):
            return True
        objects = RunObjects.of(self.context.kube, self.writer.run, self.status)
        objects.force_delete_lost_pods(self.context.cache, self.writer.now)
        if self.status["state"] not in ENDED:
            self._take_step(objects)
            self._save()
        if self.status["state"] in ENDED and not self._is_held(objects):
            self.status.pop("heldUntil", None)
            self.status["released"] = objects.release()
        is_suspended = self.status["state"] == State.SUSPENDED and not (objects.job or objects.earlier_pods)
        if (is_settled := is_suspended or self.status.get("released", False)) and self.workload:
            self.workload.delete()
        if objects.is_placed or "jobUid" not in self.status or self.status["state"] in ENDED or self.status["stuck"]:
            self.context.placement.release(self.writer.run["metadata"]["uid"])
        self._save()
        return is_settled

    @property
    def requeue_after(self) -> float:
        """Returns the seconds that the next reconcile can wait if nothing changes. Each takes CPU from training."""
        if self.status.get("cause") == Cause.QUOTA:  # a watch reports its admission
            return 3 * STEADY_SECONDS
        is_steady = self.status["state"] == State.RUNNING and not self.status.keys() & {"failingSince", "stalledSince"}
        if not is_steady or self.spec.get("holdSeconds"):  # a held pod reports its failure only in its log
            return 0
        return max(0, min(STEADY_SECONDS, self._seconds_left))

    @property
    def _seconds_left(self) -> float:
        return (
            (self.spec["deadlineSeconds"] or math.inf) - self.status["secondsRun"] - self.writer.since("runningSince")
        )

    @property
    def _is_stopped(self) -> bool:
        return self.spec.get("stoppedAttempt") == self.spec["attempt"]

    def _is_held(self, objects: RunObjects) -> bool:
        has_time = self.writer.since("heldUntil") < 0 and not self._is_stopped
        return has_time and any(pod.is_running for pod in objects.pods)

    def _take_step(self, objects: RunObjects) -> None:
        if self._is_stopped:
            self._end(State.STOPPED, objects, Diagnosis(Cause.STOPPED, "stopped with `trainyard stop`."))
        elif self.spec.get("suspend") and not objects.all_succeeded:
            self._suspend(objects)
        elif "jobUid" not in self.status:
            self.writer.set_reason(self._start(objects))
        elif self.workload and self.workload.is_evicted and not is_finished(self.writer, objects):
            self.status["preemptions"] = self.status.get("preemptions", 0) + 1
            self._requeue(objects, Diagnosis(Cause.STARTING, "queued: it was preempted, and its pods are ending"))
        elif volume := refused_volume(self.writer, objects.pods):
            self.status["unwritable"] = [*self.status.get("unwritable", []), self.status.pop("files")["volume"]]
            self._requeue(objects, Diagnosis(Cause.STARTING, f"it may not write on {volume}, and looks for another"))
        elif self._is_partly_placed(objects):
            self._requeue(objects, Diagnosis(Cause.STARTING, "queued: only some of its pods found a host"))
        else:
            self._check_job(objects)
            if self.workload:
                with suppress(KubeError):  # an outage of Kueue must not affect a running job
                    self.workload.sync_priority()

    def _is_partly_placed(self, objects: RunObjects) -> bool:
        """Returns whether only some pods were scheduled in time, because the scheduler used the room differently."""
        if not (self.workload and objects.job) or objects.is_placed or "runningSince" in self.status:
            return False
        is_late = self.writer.age(objects.job["metadata"]["creationTimestamp"]) > PLACING_SECONDS
        return is_late and self.status["cause"] in (Cause.GPUS, Cause.ROOM) and any(pod.node for pod in objects.pods)

    def _requeue(self, objects: RunObjects, why: Diagnosis) -> None:
        """Ends this try and queues the run again. Like a suspension, this uses no retry and pauses the deadline."""
        self._save_logs(objects)
        self.status["suspensions"] = self.status.get("suspensions", 0) + 1
        self.writer.end_try(State.PENDING)
        self.writer.set_reason(why)

    def _suspend(self, objects: RunObjects) -> None:
        if objects.job or "jobUid" in self.status:
            self._save_logs(objects)
            self.status["suspensions"] = self.status.get("suspensions", 0) + 1
        else:
            objects.clear_earlier()
        self.writer.end_try(State.SUSPENDED)
        self.writer.set_reason(Diagnosis(Cause.SUSPENDED, "its declaration has `suspend`."))

    def _start(self, objects: RunObjects) -> Diagnosis:
        if self.status["state"] == State.SUSPENDED:
            self.status["state"] = State.PENDING if "startedAt" in self.status else State.WAITING
        if not objects.clear_earlier():
            return Diagnosis(Cause.STARTING, "the pods of the last try are ending")
        if self.workload:
            self.workload.drop_stale()
        if self.status["state"] == State.WAITING:
            if reason := dependency_wait_reason(self.writer):
                return reason
            self.status["state"] = State.PENDING
            self._save()
            objects = RunObjects.of(self.context.kube, self.writer.run, self.status)  # now with its inputs
        return start_job(self.context, self.writer, objects, self.workload)

    def _check_job(self, objects: RunObjects) -> None:
        needs_every_pod = not restarts_pods(objects.wanted)
        lost = [each for each in self.status.get("pods", []) if not objects.still_has(each["uid"])]
        lost = [each for each in lost if not each.get("succeeded")]
        update_progress(self.context, self.writer, self.attempt_logs, objects)
        held = self.attempt_logs.reports()["held"] if self.spec.get("holdSeconds") else {}
        pods = [pod.as_ended(held[pod.uid]) if pod.uid in held else pod for pod in objects.pods]
        has_failed = needs_every_pod and any(pod.has_failed and not pod.is_being_removed for pod in pods)
        # A batch Job, a TrainJob and some policies of the operator remove the other pods when one has failed.
        deletes_other_pods = objects.wanted["kind"] == "Job" or self.status.get("onTrainer")
        operator_is_done = (
            objects.success and "elasticPolicy" not in objects.wanted["spec"]
        )  # the operator creates no more pods
        follows_failure = has_failed and ("failingSince" in self.status or deletes_other_pods)
        if overlap := shard_disagreement(pods):
            self._fail(objects, pods, overlap)
        elif is_finished(self.writer, objects):
            self._succeed(objects)
        elif objects.job is None or (
            lost and self._has_lost_job()
        ):  # somebody meant to stop it, so it is not tried again
            self._end(State.FAILED, objects, Diagnosis(Cause.REMOVED, "its job was deleted before it finished."))
        elif lost and (needs_every_pod or operator_is_done) and not follows_failure:
            self._fail(objects, pods, self._lost_pod_diagnosis(lost[0]))
        elif has_failed or objects.job_condition("Failed"):
            self.status.setdefault("failingSince", self.writer.time())
            if all(pod.has_ended for pod in pods) or self.writer.since("failingSince") >= FAILURE_SETTLING_SECONDS:
                self._fail(objects, pods, None)
        elif diagnosis := unstarted_pod_diagnosis(self.writer, objects):
            self._fail(objects, pods, diagnosis)
        elif self._seconds_left <= 0:
            message = f"it reached its deadline of {self.spec['deadlineSeconds']} s."
            self._end(State.FAILED, objects, Diagnosis(Cause.DEADLINE, message))
        elif has_stalled(self.writer, self.attempt_logs, self.context.log_collector, pods) and (
            found := stall_diagnosis(self.writer, self.attempt_logs, pods, cluster_settings({}))
        ):
            self._fail(objects, pods, found)

    def _has_lost_job(self) -> bool:
        """Asks again, since the job may have been deleted between the listing of jobs and that of pods."""
        return RunObjects.of(self.context.kube, self.writer.run, self.status).job is None

    def _succeed(self, objects: RunObjects) -> None:
        """Ends a run that trained to its end. If its files were not kept, it fails: a retry would lose them too."""
        self._save_logs(objects)
        update_group(self.writer, self.attempt_logs, objects, None)
        if ending := next((pod.ending for pod in objects.pods if pod.ending and pod.has_succeeded), None):
            self.writer.finish(
                State.FAILED, Diagnosis(Cause.NOT_KEPT, f"it trained to its end, but {ending['message']}")
            )
        else:
            self.writer.finish(State.SUCCEEDED, None)

    def _lost_pod_diagnosis(self, place: Placement) -> Diagnosis:
        if is_lost(self.context.cache.nodes().get(place["node"])):
            return Diagnosis(Cause.NODE_LOST, f"{place['node']} stopped answering, and took {place['pod']} with it.")
        return Diagnosis(Cause.REMOVED, f"{place['pod']} was removed from {place['node']} while it ran.")

    def _fail(self, objects: RunObjects, pods: list[Pod], known: Diagnosis | None) -> None:
        self._save_logs(objects)
        logs, nodes = {pod.name: self.attempt_logs.tail(pod) for pod in pods}, self.context.cache.nodes()
        failure = known or first_failure([pod.before_restart() for pod in pods], logs, nodes) or _job_failure(objects)
        if failure.cause in (Cause.EXIT, Cause.STALLED) and (host := _host_with_bad_gpu(pods, nodes)):
            failure = replace(
                failure, cause=Cause.BAD_GPU, message=f"{host} has an unhealthy GPU, and {failure.message}"
            )
        tries_again = self.status["retry"] < self.spec["retries"]
        with suppress(OSError):  # a full disk must not keep a run from ending
            self.attempt_logs.discard_results(objects.pods, with_metrics=tries_again)
        self.status.pop("results", None)
        self.status.pop("group", None)
        if tries_again:
            self.status.pop("metrics", None)
            self.writer.end_try(State.PENDING)
            self.status |= {"retry": self.status["retry"] + 1, "lastFailure": failure.message}
            return self.writer.set_reason(replace(failure, message=f"trying again, since {failure.message}"))
        if seconds := self.spec.get("holdSeconds"):
            self.status["heldUntil"] = self.writer.time(seconds)
        return self.writer.finish(State.FAILED, failure)

    def _end(self, state: State, objects: RunObjects, diagnosis: Diagnosis | None) -> None:
        self._save_logs(objects)
        self.writer.finish(state, diagnosis)

    def _save_logs(self, objects: RunObjects) -> None:
        nodes = self.context.cache.nodes()
        reachable = [pod for pod in objects.pods if not (pod.node in nodes and is_lost(nodes[pod.node]))]
        self.context.log_collector.collect(self.attempt_logs, reachable)
        self.context.log_collector.follow_until_end(self.attempt_logs, reachable)

    def _save(self) -> None:
        reports = self.attempt_logs.reports()
        if reports["results"]:
            self.status["results"] = reports["results"]
        if reports["metrics"]:
            self.status["metrics"] = reports["metrics"]
        if self.status.get("onFabric") and reports.get("bySockets"):
            self.writer.set_network(True, BY_SOCKETS)
        self.writer.save()


def _host_with_bad_gpu(pods: list[Pod], nodes: Nodes) -> str | None:
    return next((pod.node for pod in pods if pod.gpus and unhealthy_gpus(nodes.get(pod.node, {}))), None)


def _job_failure(objects: RunObjects) -> Diagnosis:
    message = (objects.job_condition("Failed") or {}).get("message", "its job failed.")
    return Diagnosis(Cause.DEADLINE if "deadline" in message else Cause.EXIT, message)
