"""What a job reports by printing a line: results, and metrics."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

from trainyard.diagnose.logs import text_of, time_of

MOST_BYTES = {"result": 32_000, "metric": 2_000}
"""Of all results together, and of the latest metrics."""
STEP = "step"
# torchrun may put `[default0]:` in front, and mpirun `[1,0]<stdout>:`.
_REPORT = re.compile(r"(\[[\w,]+\](<\w+>)?: ?)?trainyard-(?P<kind>result|metric) +(?P<values>.*)")

Kind = Literal["result", "metric"]


def _value(text: str) -> Any:
    """NaN is common in training, and not JSON: it is kept as text."""
    return json.loads(text, parse_constant=str, parse_float=lambda t: float(t) if math.isfinite(float(t)) else t)


def _word(text: str) -> Any:
    with suppress(ValueError):
        return _value(text)
    return text


def reported(line: str, kind: Kind) -> dict[str, Any]:
    """A JSON object, or words of the form KEY=VALUE."""
    found = _REPORT.fullmatch(text_of(line)) if f"trainyard-{kind}" in line else None
    if found is None or found["kind"] != kind or len(line) > 2 * MOST_BYTES[kind]:
        return {}
    with suppress(ValueError, RecursionError):
        if found["values"].startswith("{"):
            return dict(_value(found["values"]))
        return {key: _word(text) for key, text in (word.split("=", 1) for word in found["values"].split())}
    return {}


def latest(lines: Iterable[str], kind: Kind, earlier: dict[str, Any]) -> dict[str, Any]:
    """Later values replace earlier ones. A line that would make the whole too large is passed over."""
    for line in lines:
        if (values := reported(line, kind)) and len(json.dumps(merged := earlier | values)) <= MOST_BYTES[kind]:
            earlier = merged
    return earlier


def _seconds(line: str) -> float:
    return datetime.fromisoformat(time_of(line)).timestamp()


def thinned(lines: list[str], room: int) -> list[str]:
    """Metric lines, evenly spread over time, in about this many bytes. Those with other keys are thinned apart."""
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
    """By each metric's name and that of its axis: `step` if its lines have one, else `seconds`."""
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
            axis, place = (STEP, numbers.pop(STEP)) if STEP in numbers else ("seconds", _seconds(line) - start)
            for name, value in numbers.items():  # a retry goes over some steps again
                found.setdefault((name, axis), {})[place] = value
    return {key: sorted(points.items()) for key, points in found.items()}
