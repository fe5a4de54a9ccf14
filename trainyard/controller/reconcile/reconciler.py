"""Reconciles one run once. Every step is saved before it is acted on, so a restart repeats no training."""

import copy
from contextlib import suppress
from datetime import datetime
from functools import cached_property

from trainyard.common.api.job_kinds import restarts_pods
from trainyard.common.api.run import ENDED, Placement, State
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.host_faults import reason_to_move
from trainyard.common.diagnose.nodes import is_lost
from trainyard.common.diagnose.pods import Pod
from trainyard.common.diagnose.volumes import shard_disagreement
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import Object
from trainyard.controller.context import ControllerContext
from trainyard.controller.queue.workload import KueueWorkload
from trainyard.controller.reconcile.admission import dependency_wait_reason
from trainyard.controller.reconcile.completion import is_finished, unstarted_pod_diagnosis
from trainyard.controller.reconcile.fabric import BY_SOCKETS
from trainyard.controller.reconcile.failure import (
    diagnose,
    end_failed_try,
    has_settled,
    lost_pod_diagnosis,
    restart_loop_diagnosis,
)
from trainyard.controller.reconcile.fencing import choose_new_folders, let_go_of_lost_pods, must_leave_folders
from trainyard.controller.reconcile.growth import await_hosts, requeue_reason
from trainyard.controller.reconcile.idleness import idle_suspension
from trainyard.controller.reconcile.objects import RunObjects
from trainyard.controller.reconcile.pace import seconds_left
from trainyard.controller.reconcile.progress import update_group, update_progress
from trainyard.controller.reconcile.stalls import has_stalled, stall_diagnosis
from trainyard.controller.reconcile.start import start_job
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.controller.reconcile.working_folder import refused_volume
from trainyard.controller.settings import cluster_settings
from trainyard.controller.usage.recording import record

_MOST_PREEMPTIONS = 100


class RunReconciler:
    def __init__(self, context: ControllerContext, run: Object, now: datetime) -> None:
        self.context, self.writer = context, StatusWriter(context.kube, run, now)
        self.spec, self.status = self.writer.spec, self.writer.status
        self.attempt_logs = context.store.attempt_logs(run["metadata"]["uid"], self.spec["attempt"])
        self._placed_before = list(self.status.get("pods", []))

    @cached_property
    def workload(self) -> KueueWorkload | None:
        """Returns the run's place in the queue, or None if its namespace has no queue."""
        return KueueWorkload.of(self.writer, self.context.cache)

    def reconcile(self) -> bool:
        """Moves the run one step on. Returns whether it is settled until the run, its job or its pods change."""
        if self.status.get("released"):
            self.context.placement.untrack_pods(self.writer.turn[2])
            record(self.context, self.writer, None)
            return True
        if self.status["state"] not in ENDED:
            self._recall_end()
        objects = RunObjects.of(self.context.kube, self.writer.run, self.status)
        self.context.placement.note_pods(self.writer.turn[2], [*objects.pods, *objects.earlier_pods])
        let_go_of_lost_pods(self.context, self.writer, objects)
        if self.status["state"] not in ENDED:
            self._take_step(objects)
            self._save()
        if self.status["state"] in ENDED:
            with suppress(OSError):
                self.attempt_logs.keep_end(self.spec.get("fingerprint", ""), self.status)
        if self.status["state"] in ENDED and not self._is_held(objects):
            self.status.pop("heldUntil", None)
            self.status["released"] = objects.release()
        is_suspended = self.status["state"] == State.SUSPENDED and not (objects.job or objects.earlier_pods)
        if (is_settled := is_suspended or self.status.get("released", False)) and self.workload:
            self.workload.delete()
        if not self._needs_room(objects):
            self.context.placement.leave(self.writer.turn[2])
        self._save()
        record(self.context, self.writer, objects)
        return is_settled

    @property
    def _is_stopped(self) -> bool:
        return self.spec.get("stoppedAttempt") == self.spec["attempt"]

    def _recall_end(self) -> None:
        """Takes up the end that the store remembers, if a restore of etcd has made the cluster forget it."""
        if ended := self.attempt_logs.end(self.spec.get("fingerprint", "")):
            ended.pop("heldUntil", None)
            self.status = self.writer.status = ended

    def _needs_room(self, objects: RunObjects) -> bool:
        """Returns whether the run waits for room on the hosts, or for the scheduler to give its pods that room."""
        if self.status["state"] != State.PENDING or self.status["stuck"]:
            return False
        if "jobUid" in self.status:
            return not objects.is_placed and self.status["cause"] not in (Cause.GPUS, Cause.ROOM)
        return self.status["cause"] not in (Cause.QUOTA, Cause.QUEUE_DOWN)

    def _is_held(self, objects: RunObjects) -> bool:
        has_time = self.writer.since("heldUntil") < 0 and not self._is_stopped
        return has_time and any(pod.is_running for pod in objects.pods)

    def _take_step(self, objects: RunObjects) -> None:
        if self._is_stopped:
            self._end(State.STOPPED, objects, Diagnosis(Cause.STOPPED, "stopped with `trainyard stop`."))
        elif self.spec.get("suspend") and not objects.all_succeeded:
            self._suspend(objects, Diagnosis(Cause.SUSPENDED, "its declaration has `suspend`."))
        elif why := idle_suspension(self.context, self.writer, self.attempt_logs, objects.pods):
            self._suspend(objects, why)
        elif "jobUid" not in self.status:
            self.writer.set_reason(self._start(objects))
        elif self.workload and self.workload.is_evicted and not is_finished(self.writer, objects):
            self._preempt(objects)
        elif volume := refused_volume(self.writer, objects.pods):
            self.status["unwritable"] = [*self.status.get("unwritable", []), self.status.pop("files")["volume"]]
            self._requeue(objects, Diagnosis(Cause.STARTING, f"it may not write on {volume}, and looks for another"))
        elif why := requeue_reason(self.context, self.writer, objects):
            self._requeue(objects, why)
        else:
            self._check_job(objects)
            await_hosts(self.context, self.writer, objects)
            if self.workload:
                with suppress(KubeError):  # an outage of Kueue must not affect a running job
                    self.workload.sync_priority()

    def _preempt(self, objects: RunObjects) -> None:
        self.writer.count("preemptions")
        if self.status["preemptions"] > _MOST_PREEMPTIONS:
            self._end(
                State.FAILED, objects, Diagnosis(Cause.PREEMPTED, f"it was preempted over {_MOST_PREEMPTIONS} times.")
            )
        else:
            self._requeue(objects, Diagnosis(Cause.STARTING, "queued: it was preempted, and its pods are ending"))

    def _requeue(self, objects: RunObjects, why: Diagnosis) -> None:
        """Ends this try and queues the run again. Like a suspension, this uses no retry and pauses the deadline."""
        self._save_logs(objects)
        self.writer.count("suspensions")
        self.writer.end_try(State.PENDING)
        self.writer.set_reason(why)

    def _suspend(self, objects: RunObjects, why: Diagnosis) -> None:
        if objects.job or "jobUid" in self.status:
            self._save_logs(objects)
            self.writer.count("suspensions")
        else:
            objects.clear_earlier()
        self.writer.end_try(State.SUSPENDED)
        self.writer.set_reason(why)

    def _start(self, objects: RunObjects) -> Diagnosis:
        if self.status["state"] == State.SUSPENDED:
            self.status["state"] = State.PENDING if "startedAt" in self.status else State.WAITING
        if not objects.clear_earlier():
            return Diagnosis(Cause.STARTING, "the pods of the last try are ending")
        if self.workload:
            self.workload.drop_stale()
        before = copy.deepcopy(self.status)
        if self.status["state"] == State.WAITING:
            if reason := dependency_wait_reason(self.writer):
                return reason
            self.status["state"] = State.PENDING
        choose_new_folders(self.writer, self.attempt_logs)
        if self.status != before:
            self._save()
            objects = RunObjects.of(self.context.kube, self.writer.run, self.status)  # now with its inputs and folders
        return start_job(self.context, self.writer, objects, self.workload)

    def _check_job(self, objects: RunObjects) -> None:
        needs_every_pod, lost = not restarts_pods(objects.wanted), self._lost_pods(objects)
        update_progress(self.context, self.writer, self.attempt_logs, objects)
        held = self.attempt_logs.reports()["held"] if self.spec.get("holdSeconds") else {}
        pods = [pod.as_ended(held[pod.uid]) if pod.uid in held else pod for pod in objects.pods]
        has_failed = needs_every_pod and any(pod.has_failed and not pod.is_being_removed for pod in pods)
        # A batch Job, a TrainJob and some policies of the operator remove the other pods when one has failed.
        deletes_other_pods = objects.wanted["kind"] == "Job" or self.status.get("onTrainer")
        # The operator creates no more pods for a job that has succeeded.
        cannot_replace = needs_every_pod or (objects.success and "elasticPolicy" not in objects.wanted["spec"])
        follows_failure = has_failed and ("failingSince" in self.status or deletes_other_pods)
        if overlap := shard_disagreement(pods):
            self._fail(objects, pods, overlap)
        elif is_finished(self.writer, objects):
            self._succeed(objects)
        elif objects.job is None or (
            lost and self._has_lost_job()
        ):  # somebody meant to stop it, so it is not tried again
            self._end(State.FAILED, objects, Diagnosis(Cause.REMOVED, "its job was deleted before it finished."))
        elif fault := self._host_fault(pods, lost, ends_with_a_pod=bool(cannot_replace and not follows_failure)):
            self._fail(objects, pods, fault)
        elif has_failed or objects.job_condition("Failed"):
            if has_settled(self.context, self.writer, self.attempt_logs, pods):
                self._fail(objects, pods, None)
        elif diagnosis := unstarted_pod_diagnosis(self.writer, objects) or restart_loop_diagnosis(self.status, objects):
            self._fail(objects, pods, diagnosis)
        elif seconds_left(self.writer) <= 0:
            message = f"it reached its deadline of {self.spec['deadlineSeconds']} s."
            self._end(State.FAILED, objects, Diagnosis(Cause.DEADLINE, message))
        elif has_stalled(self.writer, self.attempt_logs, self.context.log_collector, pods) and (
            found := stall_diagnosis(self.writer, self.attempt_logs, pods, cluster_settings({}))
        ):
            self._fail(objects, pods, found)

    def _host_fault(self, pods: list[Pod], lost: list[Placement], ends_with_a_pod: bool) -> Diagnosis | None:
        nodes = self.context.cache.nodes()
        if fault := reason_to_move(pods, nodes, self.status.get("onFabric", False)):
            return fault
        is_over = (lost and ends_with_a_pod) or must_leave_folders(self.writer, lost, nodes)
        return lost_pod_diagnosis(lost, nodes) if is_over else None

    def _lost_pods(self, objects: RunObjects) -> list[Placement]:
        """Returns the pods that had started and have gone. Those that the operator replaces are counted, once."""
        placed = self.status.get("pods", [])
        lost = [each for each in placed if not (each.get("succeeded") or objects.still_has(each["uid"]))]
        if lost and restarts_pods(objects.wanted) and not objects.success:
            self.writer.count("replacedPods", len(lost))
            self.status["pods"] = [each for each in placed if each not in lost]
        return lost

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

    def _fail(self, objects: RunObjects, pods: list[Pod], known: Diagnosis | None) -> None:
        self._save_logs(objects)
        nodes = self.context.cache.nodes()
        failure = diagnose(objects, pods, self.attempt_logs, nodes, known, self.status.get("onFabric", False))
        if any(is_lost(nodes.get(each["node"])) for each in self._placed_before):
            self.status["hasLostPods"] = True
        end_failed_try(self.writer, self.attempt_logs, objects.pods, failure)
        if self.status["state"] == State.PENDING:
            self.context.placement.hold_place(self.writer.turn, objects.wanted, nodes)

    def _end(self, state: State, objects: RunObjects, diagnosis: Diagnosis | None) -> None:
        self._save_logs(objects)
        self.writer.finish(state, diagnosis)

    def _save_logs(self, objects: RunObjects) -> None:
        nodes = self.context.cache.nodes()
        reachable = [pod for pod in objects.pods if not (pod.node in nodes and is_lost(nodes[pod.node]))]
        self.context.log_collector.collect(self.attempt_logs, reachable)
        self.context.log_collector.follow_until_end(self.attempt_logs, reachable)
        for place in self._placed_before:
            if not place.get("succeeded") and all(pod.uid != place["uid"] for pod in reachable):
                with suppress(OSError):
                    self.attempt_logs.mark_end_missing(place["rank"], place["pod"], self.writer.time())

    def _save(self) -> None:
        reports = self.attempt_logs.reports()
        if reports["results"]:
            self.status["results"] = reports["results"]
        if reports["metrics"]:
            self.status["metrics"] = reports["metrics"]
        if self.status.get("onFabric") and reports.get("bySockets"):
            self.writer.set_network(True, BY_SOCKETS)
        self.writer.save()
