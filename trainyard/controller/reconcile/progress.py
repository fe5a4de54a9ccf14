"""Notes in a run's status which of its pods have started, where they are, and whether its ranks are one group."""

from trainyard.common.api.run import Placement, State
from trainyard.common.diagnose.gpus import are_simulated
from trainyard.common.diagnose.groups import group_trouble
from trainyard.common.diagnose.pending import creation_obstacle, worst_obstacle
from trainyard.common.diagnose.pods import Pod
from trainyard.controller.context import Means
from trainyard.controller.reconcile.objects import Workload
from trainyard.controller.reconcile.status import Record
from trainyard.controller.store.attempt_logs import Journal


def note_progress(means: Means, record: Record, journal: Journal, workload: Workload) -> None:
    status, surroundings = record.status, means.surroundings
    if started := [pod for pod in workload.pods if pod.has_started]:
        status["pods"] = _placements(means, started, status.get("pods", []))
        status.setdefault("startedAt", record.time())
        # Short runs are read often, and long ones cost the hosts little.
        means.harvest.soon(journal, started, min(2 + record.since("runningSince") / 20, 30))
    if workload.has_enough_pods:
        status["state"] = State.RUNNING
        status.setdefault("runningSince", record.time())
        record.say(None)
        note_group(record, journal, workload, record.since("runningSince"))
    elif workload.job:
        events = surroundings.warnings(record.run["metadata"]["namespace"])
        found = worst_obstacle(workload.pods, surroundings.nodes(), events), creation_obstacle(workload.job, events)
        if obstacle := max(filter(None, found), key=lambda each: each.lasting, default=None):
            record.say(obstacle)


def note_group(record: Record, journal: Journal, workload: Workload, seconds: float | None) -> None:
    """`seconds` is how long the try has run, or None once it has ended."""
    record.status.pop("group", None)
    if trouble := group_trouble(workload.pods, journal.reports().get("groups", {}), seconds):
        record.status["group"] = trouble


def _placements(means: Means, started: list[Pod], earlier: list[Placement]) -> list[Placement]:
    """A pod that has succeeded stays in the list, even if somebody removes it."""
    known = {each["uid"]: each for each in earlier}
    places = {uid: each for uid, each in known.items() if each.get("succeeded")}
    for pod in started:
        places[pod.uid] = known.get(pod.uid) or _placement(means, pod)
        if pod.has_succeeded and not pod.is_being_removed:
            places[pod.uid]["succeeded"] = True
    return sorted(places.values(), key=lambda each: each["rank"])


def _placement(means: Means, pod: Pod) -> Placement:
    simulated = are_simulated(means.surroundings.nodes().get(pod.node, {}))
    return Placement(
        pod=pod.name, uid=pod.uid, node=pod.node, gpus=pod.gpus, simulated=simulated, role=pod.role, rank=pod.rank
    )
