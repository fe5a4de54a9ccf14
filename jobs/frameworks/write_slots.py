"""Writes made-up rows in Paddle's slot format: for each slot, the count of its numbers and then those."""

from pathlib import Path

import numpy as np
from common import FEATURES, options, table

settings = options(folder="", files=8)
folder = Path(settings.folder)
folder.mkdir(parents=True, exist_ok=True)
for part in range(0 if any(folder.iterdir()) else settings.files):  # what is there may be somebody's data
    np.savetxt(folder / f"part-{part}.txt", np.hstack(table(part)), f"{FEATURES}{' %.4f' * FEATURES} 1 %.4f")
