"""The coordinator's saved state, from which it resumes: each round's model, and the record of the rounds."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from trainyard.pod.federation.tensor_file import Layout, read_layout


@contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """Yields a stream to a temporary file, which atomically replaces `file` when the block succeeds."""
    unfinished = file.with_name(f".{file.name}")
    with unfinished.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
    unfinished.replace(file)


class Archive:
    def __init__(self, folder: Path) -> None:
        self._folder, self._record = folder, folder / "rounds.json"
        self.rounds: list[dict[str, Any]] = json.loads(self._record.read_text()) if self._record.exists() else []
        """An entry for each saved round. The first is round 0: the weights that training began with."""

    @property
    def finished(self) -> int:
        """Returns the number of the last saved round, or -1 if there is none."""
        return len(self.rounds) - 1

    def model(self, number: int) -> Path:
        """Returns the path of a round's model."""
        return self._folder / f"round-{number:04}.safetensors"

    def moments(self, number: int) -> Path:
        """Returns the path of FedAdam's moments after a round."""
        return self._folder / f"moments-{number:04}"

    def layout(self) -> Layout | None:
        """Returns the layout of the latest model, or None if there is no model yet."""
        if not self.rounds:
            return None
        with self.model(self.finished).open("rb") as stream:
            return read_layout(stream)

    def add(self, entry: dict[str, Any]) -> None:
        """Records a round whose files are written already. A round counts as finished only after this."""
        with replacing(self._record) as stream:
            stream.write(json.dumps([*self.rounds, entry]).encode())
        self.rounds.append(entry)
        self.moments(self.finished - 1).unlink(missing_ok=True)
