"""Notices a run that has fallen silent, and saves the stacks of its ranks."""

from contextlib import suppress

from trainyard.common.api.run import PYTHON_REFERENCE, REPOSITORY
from trainyard.common.api.settings import SiteSettings, rehomed
from trainyard.common.diagnose.causes import Cause, Trouble
from trainyard.common.diagnose.first_failure import title
from trainyard.common.diagnose.logs import text_of
from trainyard.common.diagnose.pods import Pod
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import Object
from trainyard.controller.reconcile.status import Record
from trainyard.controller.store.attempt_logs import Journal
from trainyard.controller.store.log_collector import Harvest

_CONTAINER = "trainyard-stacks"
_DUMP_SECONDS = 60
_LINES_OF_A_POD = 2000
# It does not pause the process, which one that waits in a driver would never confirm.
_DUMP = """
for process in /proc/[0-9]*; do
    ! grep -qs supervisor/bin/python "$process/maps" || continue
    [ "${process#/proc/}" != $$ ] && name=$(cat "$process/comm") || continue
    echo "$name: $(sed -n 's/^State:\\s*//p' "$process/status"), in $(cat "$process/wchan")"
    ! grep -qs python "$process/maps" || timeout 10 /app/bin/py-spy dump --nonblocking --pid "${process#/proc/}" 2>&1
done 2> /dev/null
"""


def has_stalled(record: Record, journal: Journal, harvest: Harvest, pods: list[Pod]) -> bool:
    def is_silent() -> bool:
        times = filter(None, [record.status["runningSince"], *map(journal.read_until, pods)])
        return min(map(record.age, times)) >= record.spec["stallSeconds"]

    if "stalledSince" in record.status:
        return True
    if not (record.spec.get("stallSeconds") and "runningSince" in record.status and is_silent()):
        return False
    # A log that cannot be read is no sign that nothing was printed.
    return harvest.now(journal, pods) and is_silent()


def stall(record: Record, journal: Journal, pods: list[Pod], site: SiteSettings) -> Trouble | None:
    """None until the stacks are saved."""
    record.status.setdefault("stalledSince", record.time())
    running = [pod for pod in pods if pod.is_running]
    for pod in running:
        if all(each["name"] != _CONTAINER for each in pod.data["spec"].get("ephemeralContainers", [])):
            with suppress(KubeError):  # the run is restarted all the same
                record.kube.merge(pod.data, _with_dumper(pod, site), "ephemeralcontainers")
    if not all(map(_is_dumped, running)) and record.since("stalledSince") < _DUMP_SECONDS:
        return None
    with suppress(OSError):
        journal.keep_stacks([line for pod in running for line in (f"{title(pod)}:", *_dumped(record, pod))])
        record.status["hasStacks"] = True
    return Trouble(Cause.STALLED, f"no rank printed a line for {record.spec.get('stallSeconds')} s.")


def _with_dumper(pod: Pod, site: SiteSettings) -> Object:
    container: Object = {
        "name": _CONTAINER,
        "image": PYTHON_REFERENCE,
        "securityContext": {"runAsUser": 0, "runAsNonRoot": False, "capabilities": {"add": ["SYS_PTRACE"]}},
        "command": ["sh", "-c", _DUMP.replace("$$", "$$$$")],  # Kubernetes halves them
    }
    if not pod.data["spec"].get("shareProcessNamespace"):
        container["targetContainerName"] = pod.main_container
    own = rehomed(container, site.get("repository", REPOSITORY))
    return {"spec": {"ephemeralContainers": [*pod.data["spec"].get("ephemeralContainers", []), own]}}


def _is_dumped(pod: Pod) -> bool:
    states = pod.status.get("ephemeralContainerStatuses", [])
    return any(each["name"] == _CONTAINER and "terminated" in each["state"] for each in states)


def _dumped(record: Record, pod: Pod) -> list[str]:
    try:
        return [f"  {text_of(line)}" for line in record.kube.log(pod.data, _CONTAINER, _LINES_OF_A_POD)]
    except KubeError as error:
        return [f"  Its stacks could not be read: {error}"]
