"""Reads the scalars in TensorBoard's event files, which are protocol buffers in TFRecord frames."""

import json
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trainyard.pod.api import EVENT_MARK
from trainyard.pod.volumes.written import files_below

_MOST_STEPS_AT_ONCE = 200
_MOST_TAGS = 24
# Larger records hold images or graphs.
_LONGEST_RECORD = 2**16
_HEAD, _TAIL = 12, 4


class EventFiles:
    """Follows the event files below some folders. What they hold at first is from earlier tries, and is skipped."""

    def __init__(self, folders: list[Path], left_out: frozenset[str]) -> None:
        self._folders, self._left_out = folders, left_out
        self._read = dict(self._sizes())
        self._tags: list[str] = []

    def _sizes(self) -> Iterator[tuple[Path, int]]:
        for folder in self._folders:
            for name, facts in files_below(folder, self._left_out, containing=".tfevents."):
                yield folder / name, facts.st_size

    def new_lines(self) -> list[str]:
        """Returns a log line for each new step. If there are very many, returns an evenly spaced sample."""
        steps: dict[int, dict[str, float]] = {}
        for file, size in self._sizes():
            with suppress(OSError):
                for step, tag, value in self._scalars(file, size):
                    steps.setdefault(step, {})[tag] = value
        new = {tag for values in steps.values() for tag in values} - {*self._tags, "step", "hp_metric"}
        self._tags = [*self._tags, *sorted(new, key=lambda tag: ("loss" not in tag.lower(), tag))][:_MOST_TAGS]
        steps_by_tags: dict[
            tuple[str, ...], list[int]
        ] = {}  # so that a rare evaluation is not thinned out with the loss
        for step, values in sorted(steps.items()):
            steps_by_tags.setdefault(tuple(tag for tag in self._tags if tag in values), []).append(step)
        chosen = [
            (step, tags)
            for tags, numbers in steps_by_tags.items()
            for step in numbers[:: -(1 + len(numbers) // _MOST_STEPS_AT_ONCE)]
            if tags
        ]
        return [
            f"{EVENT_MARK} {json.dumps({'step': step} | {tag: steps[step][tag] for tag in tags})}"
            for step, tags in sorted(chosen)
        ]

    def _scalars(self, file: Path, size: int) -> Iterator[tuple[int, str, float]]:
        offset = self._read.get(file, 0)
        if offset >= size:
            return
        with file.open("rb") as stream:
            while stream.seek(offset) + _HEAD <= size:
                length = int.from_bytes(stream.read(_HEAD)[:8], "little")
                if (end := offset + _HEAD + length + _TAIL) > size:  # it is still being written
                    return
                with suppress(IndexError, ValueError, struct.error):
                    yield from _scalars_of(stream.read(length)) if length <= _LONGEST_RECORD else ()
                self._read[file] = offset = end


def _scalars_of(event: bytes) -> Iterator[tuple[int, str, float]]:
    fields = dict(_fields(event))
    step = int.from_bytes(fields.get(2, b""), "little", signed=True)
    for _, entry in _fields(fields.get(5, b"")):
        value = dict(_fields(entry))
        tensor = dict(_fields(value.get(8, b"")))
        # PyTorch writes a plain float. TensorFlow 2 writes a tensor with no dimensions, of floats (1) or doubles (2).
        is_scalar = not tensor.get(2) and tensor.get(1, b"\0")[0] in (1, 2)
        number = value.get(2) or (is_scalar and (tensor.get(4) or tensor.get(5) or tensor.get(6)))
        if number and 1 in value:
            (exact,) = struct.unpack("<f" if len(number) == 4 else "<d", number)
            yield step, os.fsdecode(value[1])[:50], float(f"{exact:.7g}")


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields each field's number and bytes. An integer comes as eight bytes, lowest first."""
    offset = 0

    def integer() -> int:
        nonlocal offset
        value = shift = 0
        while True:
            byte, offset = message[offset], offset + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value % 2**64

    while offset < len(message):
        number, kind = divmod(integer(), 8)
        if kind == 0:
            yield number, integer().to_bytes(8, "little")
        else:
            length = {1: 8, 5: 4}.get(kind) or integer()
            yield number, message[offset : offset + length]
            offset += length
