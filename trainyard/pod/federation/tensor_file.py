"""Weights on the wire and on disk, in the safetensors format. It holds no code, as a pickle could."""

from __future__ import annotations

import json
from typing import IO, Dict, NamedTuple

# NumPy's names, and the format's.
TENSOR_TYPES = {"<f2": "F16", "<f4": "F32", "<f8": "F64", "<i4": "I32", "<i8": "I64"}


class Tensor(NamedTuple):
    dtype: str
    shape: list[int]


Layout = Dict[str, Tensor]
"""A file has them in this order."""


def bytes_in(tensor: Tensor) -> int:
    size = int(tensor.dtype[-1])
    for length in tensor.shape:
        size *= length
    return size


def header_of(layout: Layout) -> bytes:
    entries, start = {}, 0
    for name, tensor in layout.items():
        end = start + bytes_in(tensor)
        entries[name] = {"dtype": TENSOR_TYPES[tensor.dtype], "shape": tensor.shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def file_size(layout: Layout) -> int:
    return len(header_of(layout)) + sum(map(bytes_in, layout.values()))


def read_layout(stream: IO[bytes]) -> Layout:
    types = {theirs: ours for ours, theirs in TENSOR_TYPES.items()}
    entries = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
    return {name: Tensor(types[entry["dtype"]], entry["shape"]) for name, entry in entries.items()}
