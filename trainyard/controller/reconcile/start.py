"""Creates a run's job, once the queue and the hosts have room for it."""

from trainyard.common.api.run import State
from trainyard.common.api.settings import with_cluster_settings
from trainyard.common.api.trainer import for_trainer, unsupported_reason
from trainyard.common.diagnose.capacity import too_large
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import TRAIN_JOB, Kind, Object, owner_reference
from trainyard.controller.context import ControllerContext
from trainyard.controller.queue.workload import KueueWorkload
from trainyard.controller.reconcile.admission import is_final_refusal, refusal
from trainyard.controller.reconcile.fabric import with_fabric
from trainyard.controller.reconcile.image_pulls import without_needless_pulls
from trainyard.controller.reconcile.objects import RunObjects
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.controller.reconcile.working_folder import with_kept_files
from trainyard.controller.settings import cluster_settings
from trainyard.controller.store.team_images import with_images
from trainyard.controller.tasks.gpu_health import avoiding_bad_hosts


def start_job(
    context: ControllerContext, writer: StatusWriter, objects: RunObjects, workload: KueueWorkload | None
) -> Diagnosis:
    """Creates the job if the run may start, and returns the reason to show in its status.

    A job that was created just before the controller restarted is adopted.
    """
    nodes, uid = context.cache.nodes(), writer.run["metadata"]["uid"]
    cluster, rules = cluster_settings(nodes), workload.rules if workload else {}
    on_trainer = cluster.get("trainer", False) and objects.wanted["kind"] != "Job"
    fabric = with_fabric(objects.wanted, nodes, rules.get("hostNetwork", True))
    job = avoiding_bad_hosts(fabric.job, nodes) if cluster.get("ownsNodes") else fabric.job
    if not objects.job:
        if on_trainer and (unsupported := unsupported_reason(job)):
            writer.finish(State.FAILED, None)
            return Diagnosis(Cause.SETTINGS, unsupported)
        if reason := too_large(objects.wanted, nodes) or (workload and workload.refusal(job)):
            if workload:
                workload.delete()
            return reason
        if workload and (reason := workload.wait_reason(job) or context.placement.wait_reason(uid, job, nodes)):
            return reason
    writer.set_network(fabric.on_fabric, fabric.fallback)
    try:
        if rules.get("isTeam") and (moved := context.team_images.own_images(job)):
            job, writer.status["images"] = with_images(job, moved), moved
        job = with_kept_files(job, context, writer, cluster)
        job = without_needless_pulls(with_cluster_settings(job, cluster), nodes)
        live = objects.job or (_create_on_trainer(context.kube, job) if on_trainer else context.kube.create(job))
    except KubeError as error:
        context.placement.release(uid)
        if is_final_refusal(error):
            writer.finish(State.FAILED, None)
        return refusal(error, writer)
    writer.status["jobUid"] = live["metadata"]["uid"]
    if (is_train_job := Kind.of(live) == TRAIN_JOB) or "onTrainer" in writer.status:
        writer.status["onTrainer"] = is_train_job
    return Diagnosis(Cause.STARTING, "the operator is creating its pods")


def _create_on_trainer(kube: Kube, job: Object) -> Object:
    runtime, train_job = for_trainer(job)
    # Trainer's webhook blocks the deletion of a job whose runtime is gone. As an owner, the runtime outlasts the job.
    owners = [*job["metadata"]["ownerReferences"], owner_reference(kube.apply(runtime))]
    try:
        return kube.create(train_job | {"metadata": train_job["metadata"] | {"ownerReferences": owners}})
    except KubeError as error:
        if "not found" in str(error):  # Trainer's webhook has not seen the runtime yet
            raise KubeError("Trainer is reading its runtime") from None
        raise
