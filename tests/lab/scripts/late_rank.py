"""Rank 1 is busy with something else, and rank 0 gives up after the given seconds."""

import os
import sys
import time
from datetime import timedelta

if os.environ["RANK"] == "1":
    print("downloading the data", flush=True)
    time.sleep(3000)

import torch.distributed as dist

dist.init_process_group("gloo", timeout=timedelta(seconds=int(sys.argv[1])))
