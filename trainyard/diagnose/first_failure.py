"""Which rank failed first. When one dies the others follow, and Kubernetes may notice them sooner."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trainyard.diagnose.logs import text_of, time_of
from trainyard.diagnose.pods import Pod

LINES_SHOWN = 20
_LONGEST_LINE = 500
_TRACEBACK = "Traceback (most recent call last)"
_LOST_A_PEER = re.compile(
    r"Connection (closed|reset) by peer|remote process exited|ncclRemoteError|DistNetworkError|Broken pipe"
)
# What follows is torchrun's own traceback, which says only that a child failed.
_TORCHRUN_EPILOGUE = re.compile(r"elastic/multiprocessing/api\.py:\d+\] (Sending process|failed \(exitcode)")


@dataclass(frozen=True)
class Failure:
    message: str
    last_lines: Sequence[str] = ()


def first_failure(pods: Sequence[Pod], logs: Mapping[str, Sequence[str]]) -> Failure | None:
    tails = {pod.name: _own_tail(logs.get(pod.name, [])) for pod in pods}
    failed = [pod for pod in pods if pod.has_failed]
    if not failed:
        return None
    # A rank can raise, cut its connections, and then hang on its way out.
    hanging = [pod for pod in pods if not pod.has_ended and any(_TRACEBACK in line for line in tails[pod.name])]

    def blame(pod: Pod) -> tuple[bool, bool, str]:
        tail = tails[pod.name]
        return any(_LOST_A_PEER.search(line) for line in tail), not pod.has_failed, _moment(pod, tail)

    first = min([*failed, *hanging], key=blame)
    lines = [text_of(line)[:_LONGEST_LINE] for line in tails[first.name][-LINES_SHOWN:]]
    return Failure(f"{first.name} (node rank {first.rank}, on {first.node}) failed first: {_cause(first)}", lines)


def _own_tail(lines: Sequence[str]) -> Sequence[str]:
    end = next((index for index, line in enumerate(lines) if _TORCHRUN_EPILOGUE.search(line)), len(lines))
    return lines[:end][-3 * LINES_SHOWN :]


def _moment(pod: Pod, tail: Sequence[str]) -> str:
    """Log lines have nanoseconds, and a container's end has whole seconds."""
    tracebacks = [time_of(line) for line in tail if _TRACEBACK in line]
    ended = pod.failed_container["state"]["terminated"].get("finishedAt") if pod.failed_container else None
    return tracebacks[-1] if tracebacks else (ended or "").removesuffix("Z")


def _cause(pod: Pod) -> str:
    if reason := pod.status.get("reason"):  # the kubelet's doing, such as an eviction
        return f"{reason}. {pod.status.get('message', '')}".strip()
    if pod.failed_container is None:
        return "it raised an error."
    end = pod.failed_container["state"]["terminated"]
    if end.get("reason") == "OOMKilled":
        return "it ran out of memory. Raise `memory`."
    if end.get("reason") == "StartError":
        return f"its command could not start: {end.get('message', '')}"
    where = "" if pod.telling_container == pod.main_container else f" in its container {pod.telling_container}"
    return f"exit status {end['exitCode']}{where}."
