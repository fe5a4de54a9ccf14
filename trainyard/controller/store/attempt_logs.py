"""What the pods of one attempt have printed, in files that outlive them."""

import json
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from trainyard.common.api.store import METRICS_FILE, STACKS_FILE, log_file
from trainyard.common.diagnose.logs import group_report, held_status, text_of, time_of
from trainyard.common.diagnose.pods import Pod
from trainyard.common.diagnose.reports import downsampled, latest, may_report, reported
from trainyard.pod.api import GroupReport

LOG_BYTES = 16 * 2**20
"""The limit for each pod's log. Beyond it, the older half is dropped."""
METRICS_BYTES = 2 * 2**20
_LONGEST_LINE = 64_000
_TAIL_BYTES = 4 * _LONGEST_LINE
_NCCL_ON_TCP = "NCCL INFO Using network Socket"
_writing = threading.Lock()


class Reports(TypedDict):
    results: dict[str, Any]
    metrics: dict[str, Any]
    held: dict[str, dict[str, Any]]
    """By pod uid: the `terminated` state that a pod held after a failure would have had."""
    bySockets: NotRequired[bool]
    """Whether NCCL has said that it uses TCP."""
    groups: NotRequired[dict[str, GroupReport]]
    """The latest report on the process group, by pod uid."""
    failed: NotRequired[list[str]]
    """The uids of the pods of failed tries, whose results do not count."""


class AttemptLogs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def tail(self, pod: Pod) -> list[str]:
        """Returns the last lines of the pod's stored log."""
        return _last_lines(self._log(pod), _TAIL_BYTES)

    def read_until(self, pod: Pod) -> str:
        """Returns the timestamp of the pod's last stored line, or an empty string if there is none."""
        lines = _last_lines(self._log(pod), 2**10) or self.tail(pod)
        return time_of(lines[-1]) if lines else ""

    def reports(self) -> Reports:
        """Returns what the attempt's pods have reported in their logs so far."""
        file = self.folder / "reports"
        found: Reports = json.loads(file.read_text()) if file.exists() else {"results": {}, "metrics": {}, "held": {}}
        return found

    def add(self, pod: Pod, lines: Iterable[str]) -> None:
        """Appends the pod's new lines and records their reports. Lines that are already stored are skipped."""
        with _writing:
            known = self.read_until(pod)
            new = [f"{time_of(line)} {text_of(line)[:_LONGEST_LINE]}" for line in lines if _is_after(line, known)]
            if not new:
                return
            self.folder.mkdir(parents=True, exist_ok=True)
            # Reports are written before the log, so a crash between the two only makes these lines be read again.
            self._note_reports(pod, [line for line in new if may_report(line) or _NCCL_ON_TCP in line])
            if _append(log := self._log(pod), new) > LOG_BYTES:
                _rewrite(log, _last_lines(log, LOG_BYTES // 2))

    def discard_results(self, pods: Iterable[Pod], with_metrics: bool) -> None:
        """Forgets what a failed try has reported, and what its pods may still report. The curves stay."""
        with _writing:
            reports = self.reports()
            reports["results"], reports["metrics"] = {}, {} if with_metrics else reports["metrics"]
            reports["failed"] = [pod.uid for pod in pods]
            self.folder.mkdir(parents=True, exist_ok=True)
            _rewrite(self.folder / "reports", [json.dumps(reports)])

    def keep_stacks(self, lines: list[str]) -> None:
        """Saves the stack traces of a stalled try, replacing earlier ones."""
        with _writing:
            self.folder.mkdir(parents=True, exist_ok=True)
            _rewrite(self.folder / STACKS_FILE, lines)

    def _log(self, pod: Pod) -> Path:
        return self.folder / log_file(pod.rank, pod.name)

    def _note_reports(self, pod: Pod, lines: list[str]) -> None:
        if not lines:
            return
        reports, file = self.reports(), self.folder / METRICS_FILE
        if pod.uid not in reports.get("failed", []):
            reports["results"] = latest(lines, "result", reports["results"])
            reports["metrics"] = latest(lines, "metric", reports["metrics"])
        for line in lines:
            if group := group_report(line):
                reports.setdefault("groups", {})[pod.uid] = group
            if _NCCL_ON_TCP in line:
                reports["bySockets"] = True
            if status := held_status(line):
                reports["held"][pod.uid] = {"exitCode": status, "finishedAt": time_of(line)}
        _rewrite(self.folder / "reports", [json.dumps(reports)])
        if _append(file, [line for line in lines if reported(line, "metric")]) > METRICS_BYTES:
            _rewrite(file, downsampled(_last_lines(file, 2**30), METRICS_BYTES // 2))


def _is_after(line: str, time: str) -> bool:
    """Returns whether the line is later. The kubelet's own errors, such as for a missing container, have no time."""
    return line[:4].isdigit() and time_of(line) > time


def _last_lines(file: Path, room: int) -> list[str]:
    try:
        with file.open("rb") as stream:
            start = stream.seek(max(0, file.stat().st_size - room))
            lines = stream.read().decode(errors="replace").split("\n")
    except FileNotFoundError:
        return []
    return lines[bool(start) : -1]


def _append(file: Path, lines: list[str]) -> int:
    """Returns the file's size."""
    with file.open("ab") as stream:
        stream.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        return stream.tell()


def _rewrite(file: Path, lines: list[str]) -> None:
    (unfinished := file.with_name(".unfinished")).unlink(missing_ok=True)
    _append(unfinished, lines)
    unfinished.replace(file)
