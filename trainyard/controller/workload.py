"""The jobs and pods that a run has in the cluster."""

from dataclasses import dataclass
from typing import Self

from trainyard.diagnose.gpus import are_simulated
from trainyard.diagnose.pods import JOB_LABEL, Pod
from trainyard.kube.client import Kube
from trainyard.kube.kinds import NODE, POD, Kind, Object, condition, owner_reference
from trainyard.run_api import RUN_LABEL, Placement, Status, job_object, replica_specs


@dataclass(frozen=True)
class Workload:
    kube: Kube
    wanted: Object
    """The job of this attempt and retry, as it is to be created."""
    job: Object | None
    pods: list[Pod]
    earlier_jobs: list[Object]
    earlier_pods: list[Pod]

    @classmethod
    def of(cls, kube: Kube, run: Object, status: Status) -> Self:
        name, namespace = run["metadata"]["name"], run["metadata"]["namespace"]
        wanted = job_object(run["spec"]["job"], name, status)
        # The namespace is the Run's own, whatever its job says: the controller may write to all of them.
        wanted["metadata"] |= {"namespace": namespace, "ownerReferences": [owner_reference(run)]}
        wanted["metadata"].setdefault("labels", {})[RUN_LABEL] = name

        def is_current(job: Object) -> bool:
            owners = [owner["uid"] for owner in job["metadata"].get("ownerReferences", [])]
            is_ours = job["metadata"]["name"] == wanted["metadata"]["name"] and run["metadata"]["uid"] in owners
            return is_ours and "deletionTimestamp" not in job["metadata"]

        jobs = kube.find(Kind.of(wanted), namespace, {RUN_LABEL: name})
        job = next(filter(is_current, jobs), None)
        pods = sorted(map(Pod, kube.find(POD, namespace, {RUN_LABEL: name})), key=lambda pod: pod.rank)
        was_created = job is not None or "jobUid" in status
        current = [pod for pod in pods if was_created and pod.labels.get(JOB_LABEL) == wanted["metadata"]["name"]]
        uids = {pod.uid for pod in current}
        return cls(
            kube,
            wanted,
            job,
            current,
            [each for each in jobs if each is not job],
            [pod for pod in pods if pod.uid not in uids],
        )

    @property
    def pods_wanted(self) -> int:
        return sum(replicas["replicas"] for replicas in replica_specs(self.wanted))

    @property
    def all_succeeded(self) -> bool:
        # A script that exits with 0 when told to stop has not finished.
        return sum(pod.has_succeeded and not pod.is_being_removed for pod in self.pods) >= self.pods_wanted

    def still_has(self, uid: str) -> bool:
        return any(pod.uid == uid and not pod.is_being_removed for pod in self.pods)

    def placement(self, pod: Pod) -> Placement:
        simulated = are_simulated(self.kube.get(NODE, pod.node) or {})
        return {"pod": pod.name, "uid": pod.uid, "node": pod.node, "gpus": pod.gpus, "simulated": simulated}

    def clear_earlier(self) -> bool:
        """Returns whether they are gone. Two tries must never write to one output folder at once."""
        for job in self.earlier_jobs:
            self.kube.delete(job)
        return all(pod.has_ended for pod in self.earlier_pods)

    def create_job(self) -> str:
        return str((self.job or self.kube.create(self.wanted))["metadata"]["uid"])

    def release(self) -> bool:
        """Frees the GPUs, and returns whether they are free. Pods that ended stay, for their whole logs."""
        running = [pod for pod in self.pods if not pod.has_ended]
        is_final = self.job and (condition(self.job, "Succeeded") or condition(self.job, "Failed"))
        if self.job and not is_final and (running or len(self.pods) < self.pods_wanted):
            self.kube.delete(self.job)  # or the operator would make the pods again
            return False
        for pod in running:
            if not pod.is_being_removed:
                self.kube.delete(pod.data)
        return self.clear_earlier() and not running
