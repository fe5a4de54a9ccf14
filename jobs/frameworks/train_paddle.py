"""PaddlePaddle, collective or alone. The rows are divided among the ranks, so more ranks train the same model."""

import numpy as np
import paddle
import paddle.distributed as distributed
from common import FEATURES, Progress, options, output, table


def main() -> None:
    settings = options(steps=40, rows=6144, hidden=32, data="")
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    if settings.data:
        rows = np.loadtxt(settings.data, delimiter=",", dtype="float32")
        whole = rows[:, :FEATURES], rows[:, FEATURES:]
    else:
        whole = table(0, settings.rows)
    data, progress = [each[rank::ranks] for each in whole], Progress(rank)

    if ranks > 1:
        distributed.init_parallel_env()
    paddle.seed(0)
    layers = paddle.nn.Linear(FEATURES, settings.hidden), paddle.nn.Tanh(), paddle.nn.Linear(settings.hidden, 1)
    model = paddle.nn.Sequential(*layers)
    shared = paddle.DataParallel(model) if ranks > 1 else model
    optimizer = paddle.optimizer.Adam(0.02, parameters=model.parameters())
    features, labels = map(paddle.to_tensor, data)
    for step in range(1, settings.steps + 1):
        loss = paddle.nn.functional.mse_loss(shared(features), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        mean = loss.detach().reshape([1]) / ranks
        if ranks > 1:
            distributed.all_reduce(mean)
        progress.step(step, mean.item())
    if rank == 0 and (file := output("model.pdparams")):
        paddle.save(model.state_dict(), str(file))
    progress.finish((each.numpy() for each in model.parameters()), data, device=paddle.get_device())


if __name__ == "__main__":
    main()
