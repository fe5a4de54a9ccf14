"""From a run whose turn may have come to its job in the cluster."""

from trainyard.common.api.run import State
from trainyard.common.api.settings import with_site_settings
from trainyard.common.api.trainer import for_trainer, objection_to
from trainyard.common.diagnose.capacity import too_large
from trainyard.common.diagnose.causes import Cause, Trouble
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import TRAIN_JOB, Kind, Object, owner_reference
from trainyard.controller.context import Means
from trainyard.controller.queue.workload import Ticket
from trainyard.controller.reconcile.admission import is_final_refusal, refusal
from trainyard.controller.reconcile.fabric import wired
from trainyard.controller.reconcile.image_pulls import without_needless_pulls
from trainyard.controller.reconcile.objects import Workload
from trainyard.controller.reconcile.status import Record
from trainyard.controller.reconcile.working_folder import with_kept_files
from trainyard.controller.settings import own_settings
from trainyard.controller.store.team_images import with_images
from trainyard.controller.tasks.gpu_health import avoiding_bad_hosts


def start_job(means: Means, record: Record, workload: Workload, ticket: Ticket | None) -> Trouble:
    """Adopts one that was created just before the controller was restarted."""
    nodes, uid = means.surroundings.nodes(), record.run["metadata"]["uid"]
    site, rules = own_settings(nodes), ticket.rules if ticket else {}
    on_trainer = site.get("trainer", False) and workload.wanted["kind"] != "Job"
    wiring = wired(workload.wanted, nodes, rules.get("hostNetwork", True))
    job = avoiding_bad_hosts(wiring.job, nodes) if site.get("ownsNodes") else wiring.job
    if not workload.job:
        if on_trainer and (objection := objection_to(job)):
            record.finish(State.FAILED, None)
            return Trouble(Cause.SETTINGS, objection)
        if obstacle := too_large(workload.wanted, nodes) or (ticket and ticket.refusal(job)):
            if ticket:
                ticket.give_up()
            return obstacle
        if ticket and (obstacle := ticket.obstacle(job) or means.turnstile.obstacle(uid, job, nodes)):
            return obstacle
    record.note_network(wiring.on_fabric, wiring.fallback)
    try:
        if rules.get("isTeam") and (moved := means.team_images.own_images(job)):
            job, record.status["images"] = with_images(job, moved), moved
        job = with_kept_files(job, means, record, site)
        job = without_needless_pulls(with_site_settings(job, site), nodes)
        live = workload.job or (_create_on_trainer(means.kube, job) if on_trainer else means.kube.create(job))
    except KubeError as error:
        means.turnstile.leave(uid)
        if is_final_refusal(error):
            record.finish(State.FAILED, None)
        return refusal(error, record)
    record.status["jobUid"] = live["metadata"]["uid"]
    if (is_train_job := Kind.of(live) == TRAIN_JOB) or "onTrainer" in record.status:
        record.status["onTrainer"] = is_train_job
    return Trouble(Cause.STARTING, "the operator is creating its pods")


def _create_on_trainer(kube: Kube, job: Object) -> Object:
    runtime, train_job = for_trainer(job)
    # Trainer's webhook lets no job go whose runtime is gone. As an owner, the runtime outlasts it.
    owners = [*job["metadata"]["ownerReferences"], owner_reference(kube.apply(runtime))]
    try:
        return kube.create(train_job | {"metadata": train_job["metadata"] | {"ownerReferences": owners}})
    except KubeError as error:
        if "not found" in str(error):  # its webhook has not yet heard of the runtime
            raise KubeError("Trainer is reading its runtime") from None
        raise
