"""Fits a line to the points of this rank's shard, and saves the slope."""

import os
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
files = Path(os.environ["TRAINYARD_SHARD_LIST"]).read_text().splitlines()
points = torch.tensor(
    [[float(word) for word in line.split()] for file in files for line in Path(file).read_text().splitlines()]
)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
for _ in range(40):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(points[:, :1]), points[:, 1:]).backward()
    optimizer.step()
dist.all_reduce(seen := torch.tensor([len(points), points[:, 0].double().sum()], dtype=torch.float64))
if dist.get_rank() == 0:
    torch.save(model.module.weight.detach(), saved := Path(os.environ["TRAINYARD_OUTPUT"], "slope.pt"))
    print(f"trainyard-result slope={torch.load(saved).item():.2f} points={seen[0]:.0f} sum={seen[1]:.1f}")
dist.destroy_process_group()
