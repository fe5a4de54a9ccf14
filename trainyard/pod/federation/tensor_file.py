"""The safetensors format, in which weights are sent and stored. Unlike a pickle, it cannot hold code."""

from __future__ import annotations

import json
from typing import IO, Dict, NamedTuple

# Maps NumPy's type names to those of safetensors.
TENSOR_TYPES = {"<f2": "F16", "<f4": "F32", "<f8": "F64", "<i4": "I32", "<i8": "I64"}


class Tensor(NamedTuple):
    dtype: str
    shape: list[int]


Layout = Dict[str, Tensor]
"""A model's tensors by name, in the order in which a file holds them."""


def bytes_in(tensor: Tensor) -> int:
    """Returns the size of a tensor's data in bytes."""
    size = int(tensor.dtype[-1])
    for length in tensor.shape:
        size *= length
    return size


def header_of(layout: Layout) -> bytes:
    """Returns the safetensors header for a layout, including the length prefix."""
    entries, start = {}, 0
    for name, tensor in layout.items():
        end = start + bytes_in(tensor)
        entries[name] = {"dtype": TENSOR_TYPES[tensor.dtype], "shape": tensor.shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def file_size(layout: Layout) -> int:
    """Returns the size in bytes of a whole file with this layout."""
    return len(header_of(layout)) + sum(map(bytes_in, layout.values()))


def read_layout(stream: IO[bytes]) -> Layout:
    """Reads a safetensors header from the stream, and returns its layout."""
    types = {theirs: ours for ours, theirs in TENSOR_TYPES.items()}
    entries = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
    return {name: Tensor(types[entry["dtype"]], entry["shape"]) for name, entry in entries.items()}
