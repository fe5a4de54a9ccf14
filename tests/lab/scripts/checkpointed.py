"""Its final weights depend on every step being taken once. It dawdles until its output holds a file `hurry`."""

import hashlib
import json
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEPS = 3000
dist.init_process_group("gloo")
rank, output = dist.get_rank(), Path(os.environ["TRAINYARD_OUTPUT"])
Path("/tmp/pid").write_text(str(os.getpid()))
saved = [json.loads(file.read_text()) if rank == 0 and (file := output / "checkpoint").exists() else [0, [0.0] * 8]]
dist.broadcast_object_list(saved)
first, weights = saved[0][0], torch.tensor(saved[0][1], dtype=torch.float64)
print(f"began at {first}", flush=True)
hurries = False
for step in range(first, STEPS):
    gradient = weights / 1000 - torch.randn(
        8, generator=torch.Generator().manual_seed(2 * step + rank), dtype=torch.float64
    )
    dist.all_reduce(gradient)
    weights -= 0.01 * gradient
    if not (hurries := hurries or (output / "hurry").exists()):
        if rank == 0:
            (output / "unfinished").write_text(json.dumps([step + 1, weights.tolist()]))
            (output / "unfinished").replace(output / "checkpoint")
        print(f"trainyard-metric step={step}", flush=True)
        time.sleep(1 - time.time() % 1)  # ranks wake together, and so none spins
print("trainyard-result", json.dumps({f"weights-{rank}": hashlib.sha256(weights.numpy().tobytes()).hexdigest()}))
dist.destroy_process_group()
