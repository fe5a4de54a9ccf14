"""The jobs and pods that a run has in the cluster."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from trainyard.common.api.job_kinds import min_pods, pod_sets, restarts_pods
from trainyard.common.api.run import JOBSET_LABEL, RUN_LABEL, TRY_ANNOTATION, Status
from trainyard.common.api.try_job import job_object
from trainyard.common.diagnose.host_faults import faults_under
from trainyard.common.diagnose.nodes import Nodes, is_lost
from trainyard.common.diagnose.pods import Pod
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import (
    JOBS,
    POD,
    RUN,
    TRAIN_JOB,
    TRAINING_RUNTIME,
    Kind,
    Object,
    condition,
    owner_reference,
)

_KILL_SECONDS = 5


@dataclass(frozen=True)
class RunObjects:
    kube: Kube
    wanted: Object
    """The job of this try, as it is to be created."""
    job: Object | None
    pods: list[Pod]
    earlier_jobs: list[Object]
    earlier_pods: list[Pod]

    @classmethod
    def of(cls, kube: Kube, run: Object, status: Status) -> Self:
        """Reads the run's jobs and pods, and separates those of the current try from those of earlier tries."""
        name, namespace = run["metadata"]["name"], run["metadata"]["namespace"]
        wanted = job_object(run["spec"]["job"], name, status, run["spec"].get("keepsName", False))
        # The job always goes in the Run's own namespace, since the controller may write to every namespace.
        wanted["metadata"] |= {"namespace": namespace, "ownerReferences": [owner_reference(run)]}
        wanted["metadata"].setdefault("labels", {})[RUN_LABEL] = name

        if "jobUid" in status:  # earlier jobs were deleted first, and by label alone the server reads all jobs
            kinds = [TRAIN_JOB if status.get("onTrainer") else Kind.of(wanted)]
            fields = f"metadata.name={wanted['metadata']['name']}"
        else:  # an earlier attempt may have had another framework, and an earlier try the other operator
            kinds, fields = JOBS if status["attempt"] > 1 else [Kind.of(wanted), TRAIN_JOB], ""
        jobs = [job for kind in kinds for job in kube.find(kind, namespace, {RUN_LABEL: name}, fields)]
        job = next((each for each in jobs if _try_of(each) == _try_of(wanted)), None)
        job = job if job and "deletionTimestamp" not in job["metadata"] else None
        uid = status.get("jobUid") or (job and job["metadata"]["uid"])
        pods = sorted(map(Pod, kube.find(POD, namespace, {RUN_LABEL: name})), key=lambda pod: pod.rank)

        def is_current(pod: Pod) -> bool:
            """Returns whether the pod is this try's. A TrainJob owns pods only through a JobSet and its Jobs."""
            return uid in pod.owners or bool(uid and pod.labels.get(JOBSET_LABEL) == wanted["metadata"]["name"])

        return cls(
            kube,
            wanted,
            job,
            [pod for pod in pods if is_current(pod)],
            [each for each in jobs if each is not job],
            [pod for pod in pods if not is_current(pod)],
        )

    def job_condition(self, *types: str) -> Object | None:
        """Returns the first of these conditions that is true of the job, or None."""
        return next(filter(None, (condition(self.job or {}, each) for each in types)), None)

    @property
    def success(self) -> Object | None:
        """Returns the job's `Succeeded` or `Complete` condition, or None if the job has not succeeded."""
        return self.job_condition("Succeeded", "Complete")

    @property
    def required_pods(self) -> list[Pod]:
        """Returns the pods on which the job's success depends."""
        roles = {each.role for each in pod_sets(self.wanted) if each.is_required}
        return [pod for pod in self.pods if pod.role in roles]

    @property
    def all_succeeded(self) -> bool:
        """Returns whether all the pods on which the job's success depends have succeeded."""
        wanted = self.wanted["spec"].get("completions") or sum(s.count for s in pod_sets(self.wanted) if s.is_required)
        # A script that exits with 0 when told to stop has not finished.
        done = sum(pod.has_succeeded and not pod.is_being_removed for pod in self.required_pods)
        return 0 < wanted <= done and all(pod.has_succeeded or pod.has_ended for pod in self.required_pods)

    @property
    def has_enough_pods(self) -> bool:
        """Returns whether enough pods have started for the job to train."""
        return sum(pod.has_started for pod in self.pods) >= max(1, min_pods(self.wanted))

    @property
    def is_placed(self) -> bool:
        """Returns whether enough pods have been scheduled for the job to train."""
        return sum(bool(pod.node) for pod in self.pods) >= min_pods(self.wanted)

    def still_has(self, uid: str) -> bool:
        """Returns whether this try has a pod with that uid which is not being deleted."""
        return any(pod.uid == uid and not pod.is_being_removed for pod in self.pods)

    def pods_on_lost_hosts(self, nodes: Nodes, now: datetime, after_grace: bool) -> list[Pod]:
        """Returns the pods that are being deleted on a lost node, which never confirms their end."""
        pods = (pod for pod in (*self.pods, *self.earlier_pods) if pod.is_being_removed and pod.node)
        lost = (pod for pod in pods if is_lost(nodes.get(pod.node)))
        # The deletion's timestamp is the end of the grace period.
        return [
            pod
            for pod in lost
            if not after_grace or datetime.fromisoformat(pod.data["metadata"]["deletionTimestamp"]) < now
        ]

    def pods_that_cannot_end(self, nodes: Nodes, now: datetime) -> list[Pod]:
        """Returns the pods that outlast their grace on a faulty host. A dead GPU can make a process unkillable."""
        pods = (pod for pod in (*self.pods, *self.earlier_pods) if pod.is_being_removed and not pod.has_ended)
        return [
            pod
            for pod in pods
            if (now - datetime.fromisoformat(pod.data["metadata"]["deletionTimestamp"])).total_seconds() > _KILL_SECONDS
            and faults_under(pod, nodes, on_fabric=False)
        ]

    def clear_earlier(self) -> bool:
        """Deletes the jobs of earlier tries, and returns whether this try may start.

        Two tries must never write to one output folder at once.
        """
        for job in self.earlier_jobs:
            self._delete(job)
        if TRY_ANNOTATION in self.wanted["metadata"].get("annotations", {}):  # the new job reuses their names
            return not (self.earlier_jobs or self.earlier_pods)
        return all(pod.has_ended for pod in self.earlier_pods)

    def release(self) -> bool:
        """Frees the GPUs, and returns whether they are free. Pods that ended stay while their job does."""
        running = [pod for pod in self.pods if not pod.has_ended]
        is_final = self.success or self.job_condition("Failed")
        lacks_pods = len(self.pods) < sum(each.count for each in pod_sets(self.wanted))
        may_go_on = running or lacks_pods or (restarts_pods(self.wanted) and not self.all_succeeded)
        if self.job and not is_final and may_go_on:
            self._delete(self.job)  # or the operator would make the pods again
            return False
        for pod in running:
            if not pod.is_being_removed:
                self.kube.delete(pod.data)
        return self.clear_earlier() and not running

    def _delete(self, job: Object) -> None:
        self.kube.delete(job)
        if Kind.of(job) == TRAIN_JOB:
            self.kube.delete(TRAINING_RUNTIME.new(job["metadata"]["name"], job["metadata"]["namespace"]))


def _try_of(job: Object) -> tuple[object, ...]:
    metadata = job["metadata"]
    runs = [owner["uid"] for owner in metadata.get("ownerReferences", []) if owner["kind"] == RUN.name]
    kind = "PyTorchJob" if Kind.of(job) == TRAIN_JOB else job["kind"]
    return kind, metadata["name"], metadata.get("annotations", {}).get(TRY_ANNOTATION), runs
