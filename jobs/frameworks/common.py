"""What the frameworks' examples share: made-up data, and the lines by which a rank reports."""

import argparse
import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

FEATURES = 16


def options(**defaults: Any) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name, default in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    return parser.parse_args()


def table(part: int, rows: int = 2048) -> tuple[Any, Any]:
    """Each part has other rows. In all of them the label is the same noisy line through the features."""
    slopes, chance = np.random.default_rng(0).normal(size=(FEATURES, 1)), np.random.default_rng([1, part])
    features = chance.normal(size=(rows, FEATURES))
    return features.astype("float32"), (features @ slopes + chance.normal(0, 0.1, (rows, 1))).astype("float32")


def digest(arrays: Iterable[Any]) -> str:
    return hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in arrays)).hexdigest()[:16]


def say(line: str) -> None:
    """In one write, since a pod's ranks share a log."""
    os.write(1, f"{line}\n".encode())


def output(name: str) -> Path | None:
    folder = os.environ.get("TRAINYARD_OUTPUT")
    return Path(folder, name) if folder else None


class Progress:
    def __init__(self, rank: int) -> None:
        self.rank, self.losses, self.times = rank, list[float](), list[float]()

    def step(self, number: int, loss: float) -> None:
        self.losses.append(round(float(loss), 5))
        self.times.append(time.monotonic())
        if self.rank == 0:
            say(f"trainyard-metric step={number} loss={self.losses[-1]}")

    def finish(self, weights: Iterable[Any], data: Iterable[Any], **more: object) -> None:
        """Ranks that train one model have the same `weights`. Those that share its data have different `data`."""
        if self.rank == 0 and (file := output("curve.json")):
            seconds = [round(each - self.times[0], 3) for each in self.times]
            file.write_text(json.dumps({"seconds": seconds, "losses": self.losses}))
        own = {"weights": digest(weights), "data": digest(data), "loss": self.losses[:1] + self.losses[-1:]}
        say(f"trainyard-result {json.dumps({f'rank-{self.rank}': own} | more)}")
