"""Detects a run that has stopped printing, and saves the stack traces of its ranks."""

from contextlib import suppress

from trainyard.common.api.run import PYTHON_REFERENCE, REPOSITORY
from trainyard.common.api.settings import ClusterSettings, with_repository
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.first_failure import title
from trainyard.common.diagnose.logs import text_of
from trainyard.common.diagnose.pods import Pod
from trainyard.common.kube.client import KubeError
from trainyard.common.kube.kinds import Object
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.controller.store.attempt_logs import AttemptLogs
from trainyard.controller.store.log_collector import LogCollector

_CONTAINER = "trainyard-stacks"
_DUMP_SECONDS = 60
_LINES_OF_A_POD = 2000
# py-spy must not pause the process: one that is blocked in a driver would never confirm the pause.
_DUMP = """
for process in /proc/[0-9]*; do
    ! grep -qs supervisor/bin/python "$process/maps" || continue
    [ "${process#/proc/}" != $$ ] && name=$(cat "$process/comm") || continue
    echo "$name: $(sed -n 's/^State:\\s*//p' "$process/status"), in $(cat "$process/wchan")"
    ! grep -qs python "$process/maps" || timeout 10 /app/bin/py-spy dump --nonblocking --pid "${process#/proc/}" 2>&1
done 2> /dev/null
"""


def has_stalled(writer: StatusWriter, attempt_logs: AttemptLogs, log_collector: LogCollector, pods: list[Pod]) -> bool:
    """Returns whether no pod has printed a line for the run's `stall` time."""

    def is_silent() -> bool:
        times = filter(None, [writer.status["runningSince"], *map(attempt_logs.read_until, pods)])
        return min(map(writer.age, times)) >= writer.spec["stallSeconds"]

    if "stalledSince" in writer.status:
        return True
    if not (writer.spec.get("stallSeconds") and "runningSince" in writer.status and is_silent()):
        return False
    # A log that cannot be read is no sign that nothing was printed.
    return log_collector.collect(attempt_logs, pods) and is_silent()


def stall_diagnosis(
    writer: StatusWriter, attempt_logs: AttemptLogs, pods: list[Pod], cluster: ClusterSettings
) -> Diagnosis | None:
    """Dumps the pods' stack traces from ephemeral containers. Returns None while that goes on, then the diagnosis."""
    writer.status.setdefault("stalledSince", writer.time())
    running = [pod for pod in pods if pod.is_running]
    for pod in running:
        if all(each["name"] != _CONTAINER for each in pod.data["spec"].get("ephemeralContainers", [])):
            with suppress(KubeError):  # the run is restarted all the same
                writer.kube.merge(pod.data, _dump_container_patch(pod, cluster), "ephemeralcontainers")
    if not all(map(_is_dumped, running)) and writer.since("stalledSince") < _DUMP_SECONDS:
        return None
    with suppress(OSError):
        attempt_logs.keep_stacks([line for pod in running for line in (f"{title(pod)}:", *_read_stacks(writer, pod))])
        writer.status["hasStacks"] = True
    return Diagnosis(Cause.STALLED, f"no rank printed a line for {writer.spec.get('stallSeconds')} s.")


def _dump_container_patch(pod: Pod, cluster: ClusterSettings) -> Object:
    container: Object = {
        "name": _CONTAINER,
        "image": PYTHON_REFERENCE,
        "securityContext": {"runAsUser": 0, "runAsNonRoot": False, "capabilities": {"add": ["SYS_PTRACE"]}},
        "command": ["sh", "-c", _DUMP.replace("$$", "$$$$")],  # Kubernetes turns `$$` into `$`
    }
    if not pod.data["spec"].get("shareProcessNamespace"):
        container["targetContainerName"] = pod.main_container
    own = with_repository(container, cluster.get("repository", REPOSITORY))
    return {"spec": {"ephemeralContainers": [*pod.data["spec"].get("ephemeralContainers", []), own]}}


def _is_dumped(pod: Pod) -> bool:
    states = pod.status.get("ephemeralContainerStatuses", [])
    return any(each["name"] == _CONTAINER and "terminated" in each["state"] for each in states)


def _read_stacks(writer: StatusWriter, pod: Pod) -> list[str]:
    try:
        return [f"  {text_of(line)}" for line in writer.kube.log(pod.data, _CONTAINER, _LINES_OF_A_POD)]
    except KubeError as error:
        return [f"  Its stacks could not be read: {error}"]
