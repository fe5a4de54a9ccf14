"""Writes YAML whose every value Pulumi and Kubernetes read back as it was given."""

import functools
from collections.abc import Iterable
from typing import Any

import yaml

from trainyard.spec.loading.scalars import UnstableTextError, read_plain

_MAPPING_START, _MAPPING_END = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()
_SEQUENCE_START, _SEQUENCE_END = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()
_ONE_LINE_START = yaml.MappingStartEvent(None, None, True, flow_style=True)


class OneLine(dict[str, Any]):
    """A mapping that is written in braces."""


def stack_text(config: dict[str, Any]) -> str:
    """Returns the text of a stack file with that `config`."""
    return yaml_text([{"config": config}]).removeprefix("---\n")


def yaml_text(documents: Iterable[dict[str, Any]]) -> str:
    """Returns the documents as one stream. It hands libyaml events, since `yaml.dump` takes several times as long."""
    events: list[yaml.Event] = [yaml.StreamStartEvent()]
    for document in documents:
        events.append(yaml.DocumentStartEvent(explicit=True))
        _add_events(document, events)
        events.append(yaml.DocumentEndEvent())
    events.append(yaml.StreamEndEvent())
    return str(yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=2**20))


def _add_events(value: Any, events: list[yaml.Event]) -> None:
    if isinstance(value, dict):
        events.append(_ONE_LINE_START if isinstance(value, OneLine) else _MAPPING_START)
        for key, item in value.items():
            events.append(_scalar(key))
            _add_events(item, events)
        events.append(_MAPPING_END)
    elif isinstance(value, (list, tuple)):
        events.append(_SEQUENCE_START)
        for item in value:
            _add_events(item, events)
        events.append(_SEQUENCE_END)
    else:
        events.append(_scalar(value))


@functools.lru_cache(maxsize=4096, typed=True)
def _scalar(value: Any) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(
            None, None, (True, False), yaml.representer.SafeRepresenter().represent_data(value).value
        )
    style = '"' if not _reads_as_text(value) or set(value) & set("\x85\u2028\u2029") else "|" if "\n" in value else None
    return yaml.ScalarEvent(None, None, (True, True), str(value), style=style)


def _reads_as_text(text: str) -> bool:
    """Returns whether YAML 1.1, which Kubernetes reads, and Pulumi both take it for text without quotes."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    try:
        return tag.endswith(":str") and text.lower() not in ("y", "n") and read_plain(text, False) == text
    except UnstableTextError:
        return False
