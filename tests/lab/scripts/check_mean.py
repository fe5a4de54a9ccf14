"""check_mean MODEL UPDATE=EXAMPLES...: the greatest distance of the model from the updates' weighted mean."""

import json
import sys
from pathlib import Path

import numpy as np

content = Path(sys.argv[1]).read_bytes()
start = 8 + int.from_bytes(content[:8], "little")
updates = {file: int(count) for file, _, count in (word.rpartition("=") for word in sys.argv[2:])}


def of_site(file: str, name: str) -> np.ndarray:
    with np.load(file) as own:
        if name in own:
            return own[name]
        return own[f"blocks.{name}.weight"].T if name[0].isdigit() else own[f"{name}.weight"]


distances = []
for name, entry in json.loads(content[8:start]).items():
    mean = np.average([of_site(file, name) for file in updates], 0, list(updates.values()))
    saved = np.frombuffer(content[start:][slice(*entry["data_offsets"])], "float32").reshape(entry["shape"])
    distances.append(abs(saved - mean).max())
print(max(distances))
