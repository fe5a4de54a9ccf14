"""Parses the results and metrics that a job prints, including the metrics of Hugging Face's Trainer."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from trainyard.common.diagnose.logs import text_of, time_of
from trainyard.common.diagnose.values import as_value, values_in

MOST_BYTES = {"result": 32_000, "metric": 2_000}
"""The size limits, as JSON, of all results together and of all the latest metrics together."""
STEP = "step"
EPOCH = "epoch"
# Anything may come before the keyword, such as a logger's prefix or a progress bar. After a quote, it is source code.
_REPORT = re.compile(r"""(?<!['"])trainyard-(?P<kind>result|metric|event):? +""")
_OF_TRAINER = re.compile(r"\{'(\w+_)?(loss|runtime)': .*'epoch': .*\}")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

Kind = Literal["result", "metric"]


def may_report(line: str) -> bool:
    """Returns whether the line might hold a report. This is a cheap test to make before parsing."""
    return "trainyard-" in line or "'epoch': " in line


def reported(line: str, kind: Kind) -> dict[str, Any]:
    """Returns the results or the metrics that a log line reports."""
    if not may_report(line) or len(text := _COLOUR.sub("", text_of(line))) > 2 * MOST_BYTES[kind]:
        return {}
    if text.startswith("+") and " echo " in text:  # a trace from `set -x`; the real line follows
        return {}
    if matches := list(_REPORT.finditer(text)):  # ranks that print at once may share a line
        ends = [*(each.start() for each in matches[1:]), len(text)]
        own = (
            text[each.end() : end]
            for each, end in zip(matches, ends, strict=True)
            if (each["kind"] == "result") == (kind == "result")
        )
        return {key: value for part in own for key, value in values_in(part).items()}
    if kind == "metric" and (found := _OF_TRAINER.search(text)):  # Trainer puts its numbers in quotes
        return {key: as_value(each) if isinstance(each, str) else each for key, each in values_in(found[0]).items()}
    return {}


def latest(lines: Iterable[str], kind: Kind, earlier: dict[str, Any]) -> dict[str, Any]:
    """Returns `earlier` updated with what the lines report. A line that would exceed `MOST_BYTES` is skipped."""
    for line in lines:
        if (values := reported(line, kind)) and len(json.dumps(merged := earlier | values)) <= MOST_BYTES[kind]:
            earlier = merged
    return earlier


def _seconds(line: str) -> float:
    return datetime.fromisoformat(time_of(line)).timestamp()


def downsampled(lines: list[str], room: int) -> list[str]:
    """Thins metric lines evenly over time to about `room` bytes. Each set of keys is thinned separately."""
    by_keys: dict[frozenset[str], list[str]] = {}
    for line in sorted(lines):
        by_keys.setdefault(frozenset(reported(line, "metric")), []).append(line)
    kept: list[str] = []
    for alike in by_keys.values():
        slots = room // len(by_keys) // max(map(len, alike))
        start, span = _seconds(alike[0]), _seconds(alike[-1]) - _seconds(alike[0])
        if len(alike) > slots:
            alike = list(
                {int((_seconds(line) - start) / (span or 1) * slots): line for line in alike if slots}.values()
            )
        kept += alike
    return sorted(kept)


Curve = list[tuple[float, float]]


def curves(lines: Iterable[str]) -> dict[tuple[str, str], Curve]:
    """Returns each metric's points, keyed by its name and its axis: `step`, else Trainer's `epoch`, else `seconds`."""
    found: dict[tuple[str, str], dict[float, float]] = {}
    start = None
    for line in sorted(lines):
        numbers = {
            key: float(value)
            for key, value in reported(line, "metric").items()
            if type(value) in (int, float) and abs(value) < 1e300
        }
        if numbers:
            start = start or _seconds(line)
            axis = STEP if STEP in numbers else EPOCH if EPOCH in numbers and "trainyard-" not in line else "seconds"
            place = _seconds(line) - start if axis == "seconds" else numbers.pop(axis)
            for name, value in numbers.items():  # a retry repeats some steps
                found.setdefault((name, axis), {})[place] = value
    return {key: sorted(points.items()) for key, points in found.items()}
