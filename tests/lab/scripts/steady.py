"""Trains slowly and for ever, with an all-reduce in every step."""

import itertools
import os
import time

import numpy as np

if "OMPI_COMM_WORLD_RANK" in os.environ:
    from mpi4py import MPI

    summed = MPI.COMM_WORLD.allreduce
else:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")

    def summed(values):
        dist.all_reduce(torch.from_numpy(values))
        return values


weights = np.zeros(8)
for step in itertools.count():
    weights -= 0.001 * summed(weights - np.arange(8))
    print(f"trainyard-metric step={step}", flush=True)
    time.sleep(1 - time.time() % 1)  # ranks wake together, and so none spins
