"""PaddlePaddle with parameter servers. Each trainer reads the files of its shard, in Paddle's slot format."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from common import FEATURES, Progress, options, output
from paddle.distributed import fleet


def train(epochs: int, slots: list[Any]) -> None:
    files, threads = Path(os.environ["TRAINYARD_SHARD_LIST"]).read_text().splitlines(), int(os.environ["CPU_NUM"])
    dataset = paddle.distributed.QueueDataset()
    dataset.init(batch_size=64, thread_num=threads, use_var=slots, pipe_command="cat")
    dataset.set_filelist(files)
    sample = np.loadtxt(files[0], max_rows=1000)
    program, executor = paddle.static.default_main_program(), paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    fleet.init_worker()

    def weights() -> list[Any]:
        return [np.array(paddle.static.global_scope().find_var(name).get_tensor()) for name in ("slopes", "offset")]

    def loss() -> float:
        slopes, offset = weights()
        return float(np.mean((sample[:, 1 : FEATURES + 1] @ slopes + offset - sample[:, -1:]) ** 2))

    progress = Progress(fleet.worker_index())
    progress.step(0, loss())
    for epoch in range(1, epochs + 1):
        executor.train_from_dataset(program, dataset)  # with Executor.run, nothing is ever sent to the servers
        progress.step(epoch, loss())
    fleet.barrier_worker()
    if folder := output("model"):
        fleet.save_persistables(executor, str(folder))  # all trainers ask, and the servers write
    progress.finish(weights(), [sample], threads=threads)
    fleet.barrier_worker()  # the first to stop takes the servers with it
    fleet.stop_worker()


def main() -> None:
    settings = options(epochs=3, learning_rate=0.004)
    paddle.enable_static()
    fleet.init()
    features = paddle.static.data("features", [None, FEATURES], "float32")
    labels = paddle.static.data("labels", [None, 1], "float32")
    predicted = paddle.static.nn.fc(features, 1, weight_attr="slopes", bias_attr="offset")
    strategy = fleet.DistributedStrategy()
    strategy.a_sync = True
    optimizer = fleet.distributed_optimizer(paddle.optimizer.SGD(settings.learning_rate), strategy)
    optimizer.minimize(paddle.nn.functional.mse_loss(predicted, labels))
    if fleet.is_server():
        fleet.init_server()
        fleet.run_server()
    else:
        train(settings.epochs, [features, labels])


if __name__ == "__main__":
    main()
