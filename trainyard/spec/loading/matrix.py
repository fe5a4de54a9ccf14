"""Expands an entry with `matrix:` into one run for each combination of values."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trainyard.spec.derive.command_text import code_index
from trainyard.spec.derive.programs import PYTHON, SHELL
from trainyard.spec.derive.variables import escape_variables
from trainyard.spec.loading.matrix_quoting import UnquotableError, filled_as_text
from trainyard.spec.loading.problems import Finding, FindingsError, KeyPath, suggestion
from trainyard.spec.loading.scalars import as_rewritten
from trainyard.spec.values import as_text

MOST_COMBINATIONS = 1000
MOST_BYTES = 64 * 2**20
# Leaves room for the name of a job module's step.
_LONGEST_NAME = 50
_PLACEHOLDER = re.compile(r"\$\{matrix\.([^}]*)\}")


@dataclass(frozen=True)
class Variant:
    """Holds one run's entry in two forms: the one that runs, and the one that is hashed."""

    to_run: Any
    to_hash: Any
    """With each value as Pulumi would write it, and pasted without quotes. The run's fingerprint comes from this."""
    refusals: list[Finding] = field(default_factory=list)


def expand_matrix(name: str, written: dict[str, Any]) -> dict[str, Variant]:
    """Returns an entry for each combination, by name. They are independent, so a running sweep can be extended."""
    matrix: dict[str, list[Any]] = written["matrix"]
    for key, values in matrix.items():
        if not values:
            raise FindingsError((("matrix", key), "has no values. Give it some, or remove it."))
    if (count := math.prod(map(len, matrix.values()))) > MOST_COMBINATIONS:
        raise FindingsError((("matrix",), f"has {count:,} combinations. The limit is {MOST_COMBINATIONS:,}."))
    common = {key: value for key, value in written.items() if key != "matrix"}
    if (
        count * _filled_size(common, max(len(as_text(value)) for each in matrix.values() for value in each))
        > MOST_BYTES
    ):
        raise FindingsError(
            (("matrix",), f"gives over {MOST_BYTES >> 20} MiB of declarations. Move long text to `code`.")
        )
    variants: dict[str, Variant] = {}
    for combination in itertools.product(*matrix.values()):
        chosen, refusals = dict(zip(matrix, combination, strict=True)), list[Finding]()
        to_hash = _entry(as_rewritten(common), as_rewritten(chosen), None)
        variant = Variant(_entry(common, chosen, refusals), to_hash, refusals)
        if variants.setdefault(own_name := _name(name, as_rewritten(chosen)), variant) is not variant:
            raise FindingsError((("matrix",), f"gives the run {own_name} twice. Remove the repeated value."))
    return variants


def _filled_size(value: Any, longest: int) -> int:
    if isinstance(value, dict | list):
        return sum(_filled_size(item, longest) for item in (value.values() if isinstance(value, dict) else value))
    return len(value) + value.count("${matrix.") * longest if isinstance(value, str) else 0


def _name(name: str, chosen: Mapping[str, Any]) -> str:
    values = {key: as_text(chosen[key]) for key in sorted(chosen)}
    parts = [part for key, value in values.items() for part in (key.lower().replace("_", "-"), value)]
    plain = "-".join([name, *parts]).replace(".", "p")
    if len(plain) <= _LONGEST_NAME and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", plain):
        return plain
    readable = re.sub(r"[^a-z0-9]+", "-", plain.lower())[: _LONGEST_NAME - 9].rstrip("-")
    return f"{readable}-{hashlib.sha256(json.dumps([name, values]).encode()).hexdigest()[:8]}"


def _entry(common: dict[str, Any], chosen: Mapping[str, Any], refusals: list[Finding] | None) -> dict[str, Any]:
    """Fills in the chosen values. If `refusals` is a list, it quotes them where a shell or `$NAME` could read them."""
    entry: dict[str, Any] = _Filler(chosen, refusals).filled(common, ())
    if isinstance(entry.get("env", {}), dict):
        texts = {
            key: as_text(value) if refusals is None else escape_variables(as_text(value))
            for key, value in chosen.items()
        }
        entry["env"] = texts | entry.get("env", {})
    return entry


@dataclass(frozen=True)
class _Filler:
    chosen: Mapping[str, Any]
    refusals: list[Finding] | None

    def filled(self, value: Any, path: KeyPath, siblings: list[Any] | None = None) -> Any:
        """Returns the value with each `${matrix.KEY}` in it replaced."""
        if isinstance(value, dict):
            return {key: self.filled(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.filled(item, (*path, index), value) for index, item in enumerate(value)]
        if not isinstance(value, str) or not (keys := _PLACEHOLDER.findall(value)):
            return value
        for key in keys:
            if key not in self.chosen:
                raise FindingsError((path, f"the matrix has no key {key!r}. {suggestion(key, self.chosen)}"))
        reader = _reader(path, siblings) if self.refusals is not None else None
        if reader == "shell" and self.refusals is not None:
            try:
                return filled_as_text(value, _PLACEHOLDER, lambda key: as_text(self.chosen[key]))
            except UnquotableError as error:
                self.refusals.append((path, str(error)))
        if reader == "variables":
            return _PLACEHOLDER.sub(lambda found: escape_variables(as_text(self.chosen[found[1]])), value)
        if alone := _PLACEHOLDER.fullmatch(value):  # keeps its type, for keys such as `gpus`
            return self.chosen[alone[1]] if reader or "command" in path else as_rewritten(self.chosen[alone[1]])
        return _PLACEHOLDER.sub(lambda found: as_text(self.chosen[found[1]]), value)


def _reader(path: KeyPath, siblings: list[Any] | None) -> str | None:
    """Says what will read the text at this place: a shell, the expansion of `$NAME`, or nothing."""
    while path[0] in ("roles", "steps") and path[2:]:
        path = path[2:]
    if path in (("command",), ("setup",)):
        return "shell"
    if path[0] != "command" or siblings is None:
        return "variables" if path[0] == "env" else None
    if shell_text := code_index(siblings, SHELL):
        return "shell" if path[1] == shell_text else None
    return None if path[1] == code_index(siblings, PYTHON) else "variables"
