"""Writes YAML whose every value Pulumi and Kubernetes read back as it was given."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from trainyard.spec.loading.scalars import UnstableTextError, read_plain


class OneLine(dict[str, Any]):
    """A mapping that is written in braces."""


def stack_text(config: dict[str, Any]) -> str:
    """Returns the text of a stack file with that `config`."""
    return yaml_text([{"config": config}]).removeprefix("---\n")


def yaml_text(documents: Iterable[dict[str, Any]]) -> str:
    """Returns the documents as one stream. It hands libyaml events, since `yaml.dump` takes twice as long."""

    def stream() -> Iterator[yaml.Event]:
        yield yaml.StreamStartEvent()
        for document in documents:
            yield from (yaml.DocumentStartEvent(explicit=True), *_events(document), yaml.DocumentEndEvent())
        yield yaml.StreamEndEvent()

    return str(yaml.emit(stream(), Dumper=yaml.CSafeDumper, allow_unicode=True, width=2**20))


def _events(value: Any) -> list[yaml.Event]:
    if isinstance(value, dict):
        inside = [event for key, item in value.items() for event in (_scalar(key), *_events(item))]
        start = yaml.MappingStartEvent(None, None, True, flow_style=isinstance(value, OneLine))
        return [start, *inside, yaml.MappingEndEvent()]
    if isinstance(value, list | tuple):
        inside = [event for item in value for event in _events(item)]
        return [yaml.SequenceStartEvent(None, None, True), *inside, yaml.SequenceEndEvent()]
    return [_scalar(value)]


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
