"""`$NAME` and `${NAME}` in a list command or in `env`.

A name counts if it is in capitals or if the run declares it, so Hydra's `${data.dir}` and `${seed}` stay text.
`$$NAME` is the text `$NAME`.
"""

import graphlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

_DOLLARS = re.compile(r"(\$+)(\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)
SHELL_ONLY = re.compile(r"(?<!\$)\$\{[A-Z_][A-Z0-9_]*[-:#%/][^}]*\}")
"""Matches expansions that only a shell can do, such as `${NAME:-default}`."""
PER_RANK = re.compile(
    r"\b((LOCAL_|GROUP_|ROLE_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|(TRAINYARD_SHARD|TORCHELASTIC_|PADDLE_|OMPI_|MS_)\w*)\b"
)


class Part(NamedTuple):
    text: str
    is_name: bool


def parts_of(text: str, declared: Collection[str]) -> Iterator[Part]:
    """Splits the text into literal parts and the names of the variables that it refers to."""
    place = 0
    for found in _DOLLARS.finditer(text):
        name, (pairs, odd) = found[3] or found[4], divmod(len(found[1]), 2)
        is_name = bool(odd) and (name.isupper() or name in declared)
        yield Part(text[place : found.start()] + "$" * pairs + ("" if is_name else "$" * odd + found[2]), False)
        yield from [Part(name, True)] if is_name else []
        place = found.end()
    yield Part(text[place:], False)


def names_in(text: str, declared: Collection[str]) -> list[str]:
    """Returns the names of the variables that the text refers to."""
    return [part.text for part in parts_of(text, declared) if part.is_name] if "$" in text else []


def escape_variables(text: str) -> str:
    """Returns the text with its dollar signs doubled wherever they could start a variable."""
    return _DOLLARS.sub(lambda found: found[1] + found[0], text)


def split_env(env: Mapping[str, str], declared: Collection[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the values that are known now, and the templates that the pod must fill in, in a workable order.

    Raises `graphlib.CycleError` if two values name each other.
    """
    needs = {name: found for name, value in env.items() if (found := names_in(value, declared))}
    known = {name: "".join(part.text for part in parts_of(env[name], declared)) for name in env if name not in needs}
    graph = {name: sorted(set(found) & needs.keys() - {name}) for name, found in sorted(needs.items())}
    return known, {
        name: "".join(
            f"${{{text}}}" if is_name else text.replace("$", "$$") for text, is_name in parts_of(env[name], declared)
        )
        for name in (graphlib.TopologicalSorter(graph).static_order() if graph else ())
    }
