"""Fits a line by gradient descent. Each rank has its own rows, which alone say nothing of most weights."""

import json
import os
import socket

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
truth = np.arange(1.0, 9.0)
rows = np.random.default_rng(world.rank).normal(size=(200, 8)) * (np.arange(8) % world.size == world.rank)
weights = np.zeros(8)
for _ in range(60):
    weights -= 0.5 * world.allreduce(rows.T @ (rows @ (weights - truth)) / len(rows))
hosts = world.gather((socket.gethostname(), os.environ.get("FROM_SETUP")))
if world.rank == 0:
    results = {"ranks": world.size, "pods": len(set(hosts)), "setup": sorted({str(value) for _, value in hosts})}
    print("trainyard-result", json.dumps(results | {"weights": weights.round(3).tolist()}))
