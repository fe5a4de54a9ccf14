"""Reading a pod's log: lines as the API gives them, each with its time in front."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

MOST_RESULT_BYTES = 32_000
# torchrun may put `[default0]:` in front.
_RESULT = re.compile(r"(\[\w+\]: ?)?trainyard-result (?P<values>\{.*\})\s*")


def time_of(line: str) -> str:
    """The kubelet writes UTC with a fixed width, so these sort as text."""
    return line.partition(" ")[0]


def text_of(line: str) -> str:
    """What a terminal would show: of a progress bar, the last state."""
    return line.partition(" ")[2].rstrip("\r").rpartition("\r")[2]


def results_in(lines: Iterable[str]) -> dict[str, Any]:
    """Later values replace earlier ones. A line that would make the whole too large is passed over."""
    results: dict[str, Any] = {}
    for line in lines:
        if found := _RESULT.fullmatch(text_of(line)):
            with suppress(ValueError, RecursionError):
                # NaN is common in training, and not JSON: it is kept as text.
                merged = results | json.loads(found["values"], parse_constant=str)
                if len(json.dumps(merged, allow_nan=False)) <= MOST_RESULT_BYTES:
                    results = merged
    return results
