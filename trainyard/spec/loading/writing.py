"""Writes YAML whose every value Pulumi and Kubernetes read back as it was given."""

import functools
from collections.abc import Iterable
from typing import Any

import yaml

from trainyard.spec.loading.scalars import UnstableTextError, read_plain

_LAYOUT: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 2**20}


class OneLine(dict[str, Any]):
    """Marks a mapping to be written on one line, in braces."""


@functools.lru_cache(maxsize=4096)
def _style_of(text: str) -> str | None:
    try:
        # PyYAML leaves `y` and `3e-4` bare, which the others read as a boolean and a number.
        is_plain = text.lower() not in ("y", "n") and read_plain(text, spelling_matters=False) == text
    except UnstableTextError:
        is_plain = False
    has_odd_breaks = set(text) & set("\x85\u2028\u2029")
    return '"' if has_odd_breaks or not is_plain else "|" if "\n" in text else None


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        """Writes a repeated value out each time, with no YAML anchors."""
        return True


_Dumper.add_multi_representer(
    str, lambda _, text: yaml.ScalarNode("tag:yaml.org,2002:str", str(text), style=_style_of(text))
)
_Dumper.add_representer(str, _Dumper.yaml_multi_representers[str])
_Dumper.add_representer(OneLine, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))


def stack_text(config: dict[str, Any]) -> str:
    """Returns the text of a stack file with that `config`."""
    return str(yaml.dump({"config": config}, Dumper=_Dumper, **_LAYOUT))


def yaml_text(documents: Iterable[dict[str, Any]]) -> str:
    """Returns Kubernetes objects as one stream of documents."""
    return str(yaml.dump_all(documents, Dumper=_Dumper, explicit_start=True, **_LAYOUT))
