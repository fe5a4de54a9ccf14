"""Plain PyTorch. With `--fsdp` the model is sharded, and with `--compile` it is compiled."""

import sys

import common
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
print("arguments:", sys.argv[1:])
model = common.model()
if "--fsdp" in sys.argv:
    from torch.distributed.fsdp import fully_shard

    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Linear(8, 1))
    fully_shard(model, mesh=dist.device_mesh.init_device_mesh("cpu", (dist.get_world_size(),)))
else:
    model = torch.nn.parallel.DistributedDataParallel(model)
step = torch.compile(torch.nn.functional.mse_loss) if "--compile" in sys.argv else torch.nn.functional.mse_loss
optimizer, points = torch.optim.SGD(model.parameters(), 0.1), common.points()
batches = list(torch.utils.data.DataLoader(points, 8, sampler=torch.utils.data.DistributedSampler(points)))
for inputs, targets in batches[:5]:
    optimizer.zero_grad()
    step(model(inputs), targets).backward()
    optimizer.step()
whole = [each.full_tensor() if "--fsdp" in sys.argv else each for each in model.parameters()]
common.report(dist.get_rank(), dist.get_world_size(), whole, batches[0][0])
dist.barrier()
dist.destroy_process_group()
