"""One YAML file as plain data, with the line of every key."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from trainyard.spec.loading.problems import KeyPath, Problem, StackError, key_text
from trainyard.spec.loading.scalars import Capitalized, UnstableTextError, read_plain

MOST_BYTES = 8 * 2**20
MOST_VALUES = 500_000
MOST_DEPTH = 40

_PASSED_ON_AS_TEXT = {"args", "command", "env", "matrix", "secrets", "version"}
_SALT_THEN_INDENTED = re.compile(r"(?m)^encryptionsalt:.*\n([ \t\r]*(#.*)?\n)*[ \t]+\S.*\Z")
_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(eq=False)
class Document:
    name: str
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def problem(self, path: KeyPath, message: str, line: int | None = None) -> Problem:
        """Returns a problem at a key. A key that is missing, or came through an alias, gets its parent's line."""
        above = (self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines)
        shown = path[1:] if path[:1] == ("config",) and len(path) > 1 else path
        return Problem(self.name, line or next(above, 1), key_text(shown), message)


def read_document(file: Path, builder: "type[Builder] | None" = None) -> Document:
    """Reads a YAML file. Raises `StackError` if reading cannot go on, and collects lesser problems in the result."""
    relative = os.path.relpath(file)
    document = Document(str(file) if relative.startswith("../..") else relative)
    text = _read_text(file, document)
    try:
        (builder or Builder)(document, yaml.parse(text, Loader=_Parser)).build()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        message = (
            f"not valid YAML: {error.problem}. Indent with spaces, close every bracket, "
            "and put quotes around text that holds any of : # { } [ ] , ? * &"
        )
        if mark and text.startswith("```", mark.index):
            message = "is a Markdown code fence, not YAML. Remove this line."
        elif mark and _SALT_THEN_INDENTED.search("\n".join(text.split("\n")[: mark.line + 1])):
            message = (
                "is indented below `encryptionsalt`, which Pulumi has added. Make `encryptionsalt` the first line."
            )
        raise StackError([document.problem((), message, mark.line + 1 if mark else 1)]) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise StackError([document.problem((), "holds a control character. Remove it.", line)]) from None
    return document


def _read_text(file: Path, document: Document) -> str:
    try:
        with file.open("rb") as stream:
            raw = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise StackError([document.problem((), f"cannot be read: {error.strerror}.")]) from None
    if len(raw) > MOST_BYTES:
        raise StackError([document.problem((), f"is over {MOST_BYTES >> 20} MiB. Split it with `include`.")])
    try:
        return raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n") + 1
        raise StackError([document.problem((), "is not UTF-8 text. Save it as UTF-8.", line)]) from None


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class Builder:
    """Builds a document's data from parser events, so that limits apply before anything large is built."""

    def __init__(self, document: Document, events: Iterator[yaml.Event]) -> None:
        self.document = document
        self.events = events
        self.anchors: dict[str | None, tuple[Any, int, int]] = {}  # value, values in it, its depth
        self.values = 0  # with every alias expanded
        self.deepest = 0

    def build(self) -> None:
        """Reads the first YAML document into `document.data`, and reports any further one as a problem."""
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        if next(starts, None):
            self.document.data = self.value(next(self.events), ())
        for start in starts:
            if self.value(next(self.events), ()) is not None:
                self.note((), start, "a second YAML document, which Pulumi ignores. Remove the `---` line.")

    def note(self, path: KeyPath, event: yaml.Event, message: str) -> None:
        """Records a problem that does not stop the reading."""
        self.document.problems.append(self.document.problem(path, message, _line(event)))

    def refusal(self, path: KeyPath, event: yaml.Event, message: str) -> StackError:
        """Returns the error to raise for a problem that stops the reading."""
        return StackError([self.document.problem(path[:4], message, _line(event))])

    def count(self, path: KeyPath, event: yaml.Event, values: int, depth: int) -> None:
        """Adds to the count of values and to the depth, and raises if either exceeds its limit."""
        self.values += values
        self.deepest = max(self.deepest, len(path) + depth)
        if self.values > MOST_VALUES:
            raise self.refusal(path, event, f"over {MOST_VALUES:,} values with aliases expanded. Use fewer.")
        if self.deepest > MOST_DEPTH:
            raise self.refusal(path, event, f"nested over {MOST_DEPTH} levels deep. Flatten it.")

    def value(self, event: Any, path: KeyPath) -> Any:
        """Returns the value that starts with this event, with aliases resolved."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"*{event.anchor} has no anchor before it. If it is text, put it in quotes."
                raise self.refusal(path, event, message)
            value, values, depth = self.anchors[event.anchor]
            self.count(path, event, values, depth)
            return value
        values_before, deepest_before, self.deepest = self.values, self.deepest, 0
        self.count(path, event, 1, 0)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self.note(path, event, f"has the tag {event.tag}, which Pulumi drops. Remove it, or add quotes.")
        if isinstance(event, yaml.MappingStartEvent):
            value = self.mapping(path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(path)
        else:
            value = self.scalar(event, path)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - values_before, self.deepest - len(path)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def scalar(self, event: yaml.ScalarEvent, path: KeyPath) -> Any:
        """Returns a scalar's value. An unquoted one is read as Pulumi reads it."""
        if event.style or event.tag:
            return event.value
        try:
            return read_plain(event.value, spelling_matters=not _PASSED_ON_AS_TEXT.isdisjoint(path))
        except UnstableTextError as error:
            self.note(path, event, str(error))
            return event.value

    def sequence(self, path: KeyPath) -> list[Any]:
        """Reads a sequence to its end, and records the line of each item."""
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            self.document.lines[*path, len(items)] = _line(event)
            items.append(self.value(event, (*path, len(items))))
        return items

    def mapping(self, path: KeyPath) -> dict[str, Any]:
        """Reads a mapping to its end, with its `<<` merges, and records the line of each key."""
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self.refusal(path, event, "a key must be plain text. Put quotes around {{ ... }}.")
            if event.value == "<<" and not event.style:
                merged = self.merge_sources(event, path) | merged
                continue
            key = event.value
            if type(read := self.scalar(event, (*path, key))) in (Capitalized, float, int) and key != str(read).lower():
                self.note((*path, key), event, f'Pulumi would rewrite this key. Put it in quotes: "{key}".')
            if key in own:
                first = self.document.lines[*path, key]
                self.note((*path, key), event, f"is also on line {first}. Keep one of the two.")
            self.document.lines[*path, key] = _line(event)
            own[key] = self.value(next(self.events), (*path, key))
        return merged | own

    def merge_sources(self, event: yaml.Event, path: KeyPath) -> dict[str, Any]:
        """Reads the value of a `<<` key, and returns its mappings merged. The first one takes precedence."""
        given = self.value(next(self.events), (*path, "<<"))
        sources = given if isinstance(given, list) else [given]
        if not all(isinstance(source, dict) for source in sources):
            raise self.refusal(path, event, "`<<` takes a mapping or a list of them, as in `<<: *defaults`.")
        return {key: value for source in reversed(sources) for key, value in source.items()}
