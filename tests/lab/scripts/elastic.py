"""Trains until it is told to finish, from its checkpoint whenever the ranks regroup."""

import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
output = Path(os.environ["TRAINYARD_OUTPUT"])
model = torch.nn.Linear(4, 1)
step = 0
if (output / "state").exists():
    step, weights = torch.load(output / "state")
    model.load_state_dict(weights)
parallel, optimizer = torch.nn.parallel.DistributedDataParallel(model), torch.optim.SGD(model.parameters(), lr=0.1)
began_at, finish = step, torch.zeros(1)
while not finish:
    rows = torch.randn(32, 4)
    loss = (parallel(rows) - rows.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    step += 1
    if dist.get_rank() == 0:
        torch.save((step, model.state_dict()), output / "unfinished")
        (output / "unfinished").replace(output / "state")
        print(f"trainyard-metric step={step} loss={loss.item()} ranks={dist.get_world_size()} began_at={began_at}")
    dist.all_reduce(finish := torch.tensor([float((output / "finish").exists())]))
    time.sleep(0.2)
dist.destroy_process_group()
