import json

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.all_reduce(count := torch.ones(1))
if dist.get_rank() == 0:
    print("trainyard-result", json.dumps({"ranks": int(count)}))
dist.destroy_process_group()
