"""Finds the rank that failed first. When one dies the others follow, and Kubernetes may notice those sooner."""

import os
import re
from collections.abc import Mapping, Sequence

from trainyard.common.api.run import PREPARING_CONTAINER, SHARD_CONTAINER
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.cuda_errors import cuda_mismatch
from trainyard.common.diagnose.logs import is_internal, text_of, time_of
from trainyard.common.diagnose.nodes import Nodes
from trainyard.common.diagnose.pods import Pod
from trainyard.common.diagnose.volumes import volume_diagnosis
from trainyard.pod.api import SIGNALLED

LINES_SHOWN = 20
_LONGEST_LINE = 500
_OWN_CONTAINERS = (PREPARING_CONTAINER, SHARD_CONTAINER)  # their last line says why they failed
_TRACEBACK = "Traceback (most recent call last)"
_LOST_A_PEER = re.compile(
    r"Connection (closed|reset) by peer|remote process exited|ncclRemoteError|DistNetworkError|Broken pipe"
    # A rank of XGBoost closes its connections before it prints its own error, so its peers' errors may come first.
    r"|- \[(allgather|allreduce|broadcast|socket)\.(cc|h):\d+\|"
)
_RENDEZVOUS_TIMEOUT = re.compile(r"clients joined|client socket has timed out|RendezvousTimeoutError")
_OVER_ITS_LIMIT = re.compile(r"exceeds the (total )?limit|exceeded its local ephemeral storage limit")
_GPU_MEMORY = re.compile(r"CUDA out of memory|OutOfMemoryError|RESOURCE_EXHAUSTED")
_ABOUT_GPUS = re.compile(r"cuda|cublas|cudnn|gpu|nccl|nvidia", re.IGNORECASE)
# What follows is torchrun's own traceback, which says only that a child failed.
_TORCHRUN_EPILOGUE = re.compile(r"elastic/multiprocessing/api\.py:\d+\] (Sending process|failed \(exitcode)")
_TORCHRUN_ROOT_CAUSE = re.compile(r"Root Cause \(first observed failure\).*?rank +: (\d+)", re.DOTALL)
_MPIRUN_ROOT_CAUSE = re.compile(r"Process name: \[\S+[,@]\d*\]?,(\d+)\]|noticed that process rank (\d+)")
_MPIRUN_EPILOGUE = re.compile(r"Primary job +terminated normally")


def first_failure(pods: Sequence[Pod], logs: Mapping[str, Sequence[str]], nodes: Nodes) -> Diagnosis | None:
    """Returns which pod failed first and why, judged by pod statuses and logs, or None if no pod has failed."""
    tails = {pod.name: _own_tail(logs.get(pod.name, [])) for pod in pods}
    failed = [pod for pod in pods if pod.has_failed]
    if not failed:
        return None

    def log_matches(pod: Pod, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(line) for line in tails[pod.name])

    def shown(pod: Pod) -> list[str]:
        return [text_of(line)[:_LONGEST_LINE] for line in tails[pod.name][-LINES_SHOWN:]]

    # A rank can raise an exception, close its connections, and then hang while it exits.
    hanging = [pod for pod in pods if not pod.has_ended and any(_TRACEBACK in line for line in tails[pod.name])]

    def failure_order(pod: Pod) -> tuple[bool, bool, bool, str]:
        is_secondary = log_matches(pod, _LOST_A_PEER) or log_matches(pod, _RENDEZVOUS_TIMEOUT)
        # An MPI launcher fails because of a worker, if one has failed.
        return is_secondary, not pod.has_failed, pod.role == "launcher", _failure_time(pod, tails[pod.name])

    first = min([*failed, *hanging], key=failure_order)
    silent = [pod for pod in pods if pod not in failed and pod not in hanging]
    if silent and log_matches(first, _RENDEZVOUS_TIMEOUT):
        doing = "it had ended with status 0" if silent[0].has_succeeded else "it was still busy"
        message = f"{title(silent[0])} never joined: {doing} when {first.name} gave up waiting."
        return Diagnosis(Cause.NEVER_JOINED, message, last_lines=shown(silent[0]))
    evidence = _gpu_evidence(tails[first.name])
    cause, reason = _cause(first, any(map(_GPU_MEMORY.search, evidence)))
    if cause in (Cause.EXIT, Cause.SETTINGS) and (volume := volume_diagnosis(first, shown(first), nodes)):
        cause, reason = volume.cause, volume.message
    elif cause == Cause.EXIT and (mismatch := cuda_mismatch(evidence[-LINES_SHOWN:])):
        cause, reason = Cause.CUDA, mismatch
    elif first.log_container in _OWN_CONTAINERS and shown(first):
        reason = shown(first)[-1]
    message = f"{title(first)} failed first: {reason}{_root_cause_text(logs.get(first.name, []))}"
    return Diagnosis(cause, message, last_lines=shown(first))


def title(pod: Pod) -> str:
    """Returns the pod's name with its node rank and its host, for messages."""
    place = "the launcher" if pod.role == "launcher" else f"node rank {pod.rank}"
    return f"{pod.name} ({place}, on {pod.node or 'no host'})"


def _own_tail(lines: Sequence[str]) -> Sequence[str]:
    ends = (at for at, line in enumerate(lines) if _TORCHRUN_EPILOGUE.search(line) or _MPIRUN_EPILOGUE.search(line))
    return [line for line in lines[: next(ends, len(lines))][-3 * LINES_SHOWN :] if not is_internal(line)]


def _gpu_evidence(tail: Sequence[str]) -> Sequence[str]:
    """Leaves out what came before an exception that is not about GPUs: the script went on after those messages."""
    raised = tail[next((at for at, line in enumerate(tail) if _TRACEBACK in line), 0) :]
    return tail if any(map(_ABOUT_GPUS.search, raised)) else raised


def _root_cause_text(lines: Sequence[str]) -> str:
    """Returns a sentence that names the rank that torchrun or mpirun reports as the root cause, or an empty string."""
    text = "\n".join(map(text_of, lines[-10 * LINES_SHOWN :]))
    found = _TORCHRUN_ROOT_CAUSE.search(text) or _MPIRUN_ROOT_CAUSE.search(text)
    return f" It began in rank {next(filter(None, found.groups()))}." if found else ""


def _failure_time(pod: Pod, tail: Sequence[str]) -> str:
    """Returns when the pod failed. A traceback's time is preferred: it has nanoseconds, and an exit time does not."""
    tracebacks = [time_of(line) for line in tail if _TRACEBACK in line]
    ended = pod.failed_container["state"]["terminated"].get("finishedAt") if pod.failed_container else None
    return tracebacks[-1] if tracebacks else (ended or "").removesuffix("Z")


def _cause(pod: Pod, lacked_gpu_memory: bool) -> tuple[Cause, str]:
    if reason := pod.status.get("reason"):  # the kubelet ended the pod, for example by an eviction
        cause = Cause.DEADLINE if reason == "DeadlineExceeded" else Cause.REMOVED
        cause = Cause.FULL if _OVER_ITS_LIMIT.search(pod.status.get("message", "")) else cause
        return cause, f"{reason}. {pod.status.get('message', '')}".strip()
    if lacked_gpu_memory:
        return Cause.MEMORY, "its GPU ran out of memory."
    if pod.failed_container is None:
        return Cause.EXIT, "it raised an error."
    end = pod.failed_container["state"]["terminated"]
    if end.get("reason") == "OOMKilled":
        return Cause.MEMORY, "it ran out of memory. Raise `memory`."
    if (ending := pod.ending) and ending["cause"] != SIGNALLED:
        return Cause.SETTINGS if ending["cause"] == Cause.SETTINGS else Cause.EXIT, ending["message"]
    if end.get("reason") == "StartError":
        return Cause.SETTINGS, f"its command could not start: {end.get('message', '')}"
    if pod.log_container == pod.main_container:
        return Cause.EXIT, f"exit status {end['exitCode']}."
    lacks_input = pod.log_container in _OWN_CONTAINERS and end["exitCode"] == os.EX_NOINPUT
    return (
        Cause.VOLUME if lacks_input else Cause.SETTINGS,
        f"exit status {end['exitCode']} in its container {pod.log_container}.",
    )
