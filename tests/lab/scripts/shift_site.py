"""shift_site SHIFT EXAMPLES [QUIRK...]: a site whose training adds SHIFT to every weight. It runs on Python 3.7.

A quirk is NAME=ROUND: in that round it is `nan`, `dies`, or `holds` until the file `go` is there.
`size` is the length of the larger parameter, and `turned` stores the other under another name, transposed.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from trainyard_federation import Site

shift, examples = float(sys.argv[1]), int(sys.argv[2])
quirks = {name: int(value) for name, value in (word.split("=") for word in sys.argv[3:])}
matrix = np.arange(6, dtype="float32").reshape(2, 3)
own = {"layer.0.kernel": matrix.T.copy()} if "turned" in quirks else {"0.matrix": matrix}
site = Site(dict(own, vector=np.zeros(quirks.get("size", 4), "float32"), count=np.array(0)))
for turn in site:
    print(f"training round {turn.number}", flush=True)
    if quirks.get("dies") == turn.number:
        os._exit(3)
    while quirks.get("holds") == turn.number and not Path("go").exists():
        time.sleep(0.05)
    for values in turn.weights.values():
        values += values.dtype.type(shift)
    if quirks.get("nan") in (turn.number, -1):
        turn.weights["vector"][-1] = np.nan
    site.report(turn.weights, examples, loss=shift, private=7)
final = {name: each.tolist() for name, each in site.weights.items() if each.size < 10}
print("trainyard-result", json.dumps({"final": final, "python": sys.version[:3]}))
