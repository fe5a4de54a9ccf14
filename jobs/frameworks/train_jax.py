"""Data-parallel training with JAX: one array of rows, of which each process holds its own."""

import os

import jax
import numpy as np
from common import FEATURES, Progress, options, output, table
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def loss_of(slopes: jax.Array, features: jax.Array, labels: jax.Array) -> jax.Array:
    return ((features @ slopes - labels) ** 2).mean()


def main() -> None:
    settings, given = options(steps=40, learning_rate=0.05), os.environ
    coordinator = f"{given['COORDINATOR_ADDRESS']}:{given['COORDINATOR_PORT']}"
    jax.distributed.initialize(coordinator, int(given["NUM_PROCESSES"]), rank := int(given["PROCESS_ID"]))
    rows, data = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows")), table(rank)
    features, labels = (jax.make_array_from_process_local_data(rows, each) for each in data)
    slopes, progress = np.zeros((FEATURES, 1), "float32"), Progress(rank)
    with_gradient = jax.jit(jax.value_and_grad(loss_of))
    for step in range(1, settings.steps + 1):
        loss, gradient = with_gradient(slopes, features, labels)
        slopes = slopes - settings.learning_rate * np.asarray(gradient)
        progress.step(step, loss)
    if rank == 0 and (file := output("slopes.npy")):
        np.save(file, slopes)
    progress.finish([slopes], data, device=jax.default_backend())


if __name__ == "__main__":
    main()
