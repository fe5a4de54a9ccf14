"""Aggregates the sites' updates with Flower's strategies, a slice at a time, so that no whole model is in memory."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from flwr.app import Array, ArrayRecord, Message, Metadata, MetricRecord, RecordDict
from flwr.serverapp.strategy import FedAdam, FedAvg, FedMedian

from trainyard.coordinator.archive import Archive, replacing
from trainyard.pod.federation.tensor_file import Layout, bytes_in, header_of

_SLICE_BYTES = 2**21
logging.getLogger("flwr").setLevel(logging.ERROR)


def _slices(layout: Layout) -> Iterator[tuple[str, int]]:
    for tensor in layout.values():
        size = bytes_in(tensor)
        yield from ((tensor.dtype, min(_SLICE_BYTES, size - start)) for start in range(0, size, _SLICE_BYTES))


def is_finite(file: Path, layout: Layout) -> bool:
    """Tells whether a weights file is free of NaN and infinity."""
    with file.open("rb") as stream:
        stream.seek(len(header_of(layout)))
        return all(np.isfinite(np.frombuffer(stream.read(size), dtype)).all() for dtype, size in _slices(layout))


def _read(stream: IO[bytes], dtype: str, size: int) -> Any:
    """Reads a slice as floats of at least 32 bits. Half floats would overflow in a sum, and integers be truncated."""
    return np.frombuffer(stream.read(size), dtype).astype(np.promote_types(dtype, "float32"), copy=False)


def _reply(values: Any, examples: int) -> Message:
    content = {"arrays": ArrayRecord({"slice": Array(values)}), "metrics": MetricRecord({"num-examples": examples})}
    return Message(RecordDict(content), metadata=Metadata(0, "", 0, 0, "", "", 0, 1, "train"))


def aggregate(archive: Archive, layout: Layout, updates: dict[Path, int], strategy: str, rate: float) -> None:
    """Writes the next round's model. `updates` maps each site's weights file to its number of examples."""
    number, header = archive.finished + 1, header_of(layout)
    with ExitStack() as files:
        before, *update_streams = (
            files.enter_context(file.open("rb")) for file in (archive.model(number - 1), *updates)
        )
        for stream in (before, *update_streams):
            stream.seek(len(header))
        (after := files.enter_context(replacing(archive.model(number)))).write(header)
        adam = _Adam(archive, files, rate) if strategy == "fedadam" else None
        for dtype, size in _slices(layout):
            pairs = zip(update_streams, updates.values(), strict=True)
            replies = [_reply(_read(stream, dtype, size), examples) for stream, examples in pairs]
            old, is_count = _read(before, dtype, size), "i" in dtype
            if adam and not is_count:
                merged = adam.step(number, old, replies)
            else:
                merged = (FedMedian() if strategy == "fedmedian" else FedAvg()).aggregate_train(number, replies)[0]
            values = merged["slice"].numpy()
            after.write((np.rint(values) if is_count else values).astype(dtype, copy=False).data)


class _Adam:
    """Runs FedAdam, and saves its moments beside the model so that a restart changes no result."""

    def __init__(self, archive: Archive, files: ExitStack, rate: float) -> None:
        earlier, self._rate = archive.moments(archive.finished), rate
        self._before = files.enter_context(earlier.open("rb")) if earlier.exists() else None
        self._after = files.enter_context(replacing(archive.moments(archive.finished + 1)))

    def step(self, number: int, old: Any, replies: list[Message]) -> Any:
        """Aggregates the next slice, and writes that slice's new moments."""
        strategy = FedAdam(eta=self._rate)
        strategy.current_arrays = {"slice": old}
        if self._before:
            strategy.m_t, strategy.v_t = ({"slice": _read(self._before, old.dtype.str, old.nbytes)} for _ in "mv")
        merged = strategy.aggregate_train(number, replies)[0]
        for moment in (strategy.m_t, strategy.v_t):
            self._after.write(moment["slice"].astype(old.dtype).data)
        return merged
