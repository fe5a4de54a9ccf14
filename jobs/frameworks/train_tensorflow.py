"""TensorFlow: mirrored workers or, if the run has the roles `ps` and `chief`, parameter servers."""

import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from common import FEATURES, Progress, options, output, say, table

CONFIG = json.loads(os.environ.get("TF_CONFIG", '{"cluster": {}, "task": {"type": "worker", "index": 0}}'))


def trainer(strategy: tf.distribute.Strategy, rate: float) -> tuple[tf.Variable, Callable[..., tf.Tensor]]:
    with strategy.scope():
        slopes = tf.Variable(tf.zeros([FEATURES, 1]), aggregation=tf.VariableAggregation.MEAN)

    def on_replica(features: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((features @ slopes - labels) ** 2)
        slopes.assign_sub(rate * tape.gradient(loss, slopes))
        return loss

    return slopes, tf.function(lambda batches: strategy.reduce("MEAN", strategy.run(on_replica, next(batches)), None))


def own_rows(context: tf.distribute.InputContext) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensors(table(context.input_pipeline_id)).repeat()


def mirrored(steps: int, rate: float) -> Any:
    strategy, rank = tf.distribute.MultiWorkerMirroredStrategy(), CONFIG["task"]["index"]
    (slopes, take_step), progress = trainer(strategy, rate), Progress(rank)
    batches = iter(strategy.distribute_datasets_from_function(own_rows))
    for step in range(1, steps + 1):
        progress.step(step, take_step(batches))
    progress.finish([slopes.numpy()], strategy.experimental_local_results(next(batches))[0])
    return slopes.numpy()


def with_servers(steps: int, rate: float) -> Any:
    """The chief sends the steps to the workers, and holds no weights."""
    strategy = tf.distribute.ParameterServerStrategy(tf.distribute.cluster_resolver.TFConfigClusterResolver())
    coordinator, progress = tf.distribute.coordinator.ClusterCoordinator(strategy), Progress(0)
    slopes, take_step = trainer(strategy, rate)
    workers = len(CONFIG["cluster"]["worker"])
    parts = tf.constant([np.hstack(table(part)) for part in range(workers)])

    def rows_of_worker() -> tf.data.Dataset:
        index = tf.distribute.coordinator.experimental_get_current_worker_index()
        tf.print(tf.strings.format("trainyard-result part-{}={}", (index, tf.reduce_sum(parts[index]))))
        return tf.data.Dataset.from_tensors((parts[index][:, :-1], parts[index][:, -1:])).repeat()

    batches = iter(coordinator.create_per_worker_dataset(rows_of_worker))
    for step in range(1, steps + 1):
        losses = coordinator.fetch([coordinator.schedule(take_step, [batches]) for _ in range(workers)])
        progress.step(step, np.mean(losses))
    say(f"trainyard-result held_by={slopes.device}")
    progress.finish([slopes.numpy()], [])
    return slopes.numpy()


def main() -> None:
    settings, task = options(steps=40, learning_rate=0.05), CONFIG["task"]
    has_servers = "ps" in CONFIG["cluster"]
    if has_servers and task["type"] != "chief":
        tf.distribute.Server(CONFIG["cluster"], task["type"], task["index"], "grpc").join()
    slopes = (with_servers if has_servers else mirrored)(settings.steps, settings.learning_rate)
    if task["index"] == 0 and (file := output("slopes.npy")):
        np.save(file, slopes)


if __name__ == "__main__":
    main()
