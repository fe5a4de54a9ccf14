"""`matrix:`: one entry of the stack file as a run for each combination of values."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from trainyard.spec.problems import FindingsError, KeyPath, suggestion
from trainyard.spec.values import as_text

MOST_COMBINATIONS = 1000
# Leaves room for the name of a job module's step.
_LONGEST_NAME = 50
_PLACEHOLDER = re.compile(r"\$\{matrix\.([^}]*)\}")


def swept(name: str, written: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries that it stands for. None depends on the others, so a value can be added to a sweep under way."""
    matrix: dict[str, list[Any]] = written["matrix"]
    for key, values in matrix.items():
        if not values:
            raise FindingsError((("matrix", key), "has no values. Give it some, or remove it."))
    if (count := math.prod(map(len, matrix.values()))) > MOST_COMBINATIONS:
        raise FindingsError((("matrix",), f"has {count:,} combinations. The limit is {MOST_COMBINATIONS:,}."))
    entries: dict[str, dict[str, Any]] = {}
    common = {key: value for key, value in written.items() if key != "matrix"}
    for combination in itertools.product(*matrix.values()):
        chosen = dict(zip(matrix, combination, strict=True))
        entry = _filled(common, chosen, ())
        if isinstance(entry.get("env", {}), dict):
            entry["env"] = {key: as_text(value) for key, value in chosen.items()} | entry.get("env", {})
        if entries.setdefault(own_name := _name(name, chosen), entry) is not entry:
            raise FindingsError((("matrix",), f"gives the run {own_name} twice. Remove the repeated value."))
    return entries


def _name(name: str, chosen: Mapping[str, Any]) -> str:
    values = {key: as_text(chosen[key]) for key in sorted(chosen)}
    parts = [part for key, value in values.items() for part in (key.lower().replace("_", "-"), value)]
    plain = "-".join([name, *parts]).replace(".", "p")
    if len(plain) <= _LONGEST_NAME and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", plain):
        return plain
    readable = re.sub(r"[^a-z0-9]+", "-", plain.lower())[: _LONGEST_NAME - 9].rstrip("-")
    return f"{readable}-{hashlib.sha256(json.dumps([name, values]).encode()).hexdigest()[:8]}"


def _filled(value: Any, chosen: Mapping[str, Any], path: KeyPath) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, chosen, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, chosen, (*path, index)) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    for key in _PLACEHOLDER.findall(value):
        if key not in chosen:
            raise FindingsError((path, f"the matrix has no key {key!r}. {suggestion(key, chosen)}"))
    if alone := _PLACEHOLDER.fullmatch(value):  # keeps its type, for keys such as `gpus`
        return chosen[alone[1]]
    return _PLACEHOLDER.sub(lambda found: as_text(chosen[found[1]]), value)
