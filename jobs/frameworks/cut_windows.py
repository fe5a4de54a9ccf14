"""Cuts the sampled text into windows of bytes, each labelled with the byte that follows it."""

import os
from pathlib import Path

import numpy as np
from common import options

length = options(length=32).length + 1
text = np.fromfile(Path(os.environ["INPUT"], "sample.csv"), "uint8")
if len(text) < 2 * length:
    raise SystemExit(f"The sampled text has only {len(text)} bytes.")
windows = text[: len(text) // length * length].reshape(-1, length)
np.savez(Path(os.environ["TRAINYARD_OUTPUT"], "table.npz"), features=windows[:, :-1], labels=windows[:, -1])
print(f"trainyard-result windows={len(windows)}")
