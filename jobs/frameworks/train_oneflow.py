"""A matrix product of global tensors, checked against NumPy, and then data-parallel training."""

import os
from pathlib import Path

import numpy as np
import oneflow as flow
from common import FEATURES, Progress, options, output, table


def start_rdma() -> bool:
    """OneFlow's own transfers use RDMA only if it is asked to. `nccl: {disable_ib: true}` switches both off."""
    has_adapter = Path("/dev/infiniband").is_dir()
    if has_adapter and os.environ.get("NCCL_IB_DISABLE") != "1":
        flow.env.init_rdma()
    return bool(flow.env.rdma_is_initialized())


def product_error(everywhere: flow.placement) -> float:
    chance = np.random.default_rng(0)
    left, right = (chance.normal(size=size).astype("float32") for size in ((8 * len(everywhere.ranks), 32), (32, 16)))
    rows, whole = flow.sbp.split(0), flow.sbp.broadcast
    parts = flow.tensor(left, placement=everywhere, sbp=whole).to_global(sbp=rows)
    product = flow.matmul(parts, flow.tensor(right, placement=everywhere, sbp=whole))
    return float(np.abs(product.to_global(sbp=whole).to_local().numpy() - left @ right).max())


def main() -> None:
    settings, rank = options(steps=40, learning_rate=0.05), flow.env.get_rank()
    device, uses_rdma = "cuda" if flow.cuda.is_available() else "cpu", start_rdma()
    everywhere = flow.placement(device, list(range(flow.env.get_world_size())))
    if (error := product_error(everywhere)) > 1e-2:
        raise SystemExit(f"The product differs from NumPy's by {error}.")

    data, progress = table(rank), Progress(rank)
    features, labels = (flow.tensor(each).to_global(everywhere, flow.sbp.split(0)) for each in data)
    model = flow.nn.Linear(FEATURES, 1).to_global(everywhere, flow.sbp.broadcast)
    optimizer = flow.optim.SGD(model.parameters(), lr=settings.learning_rate)
    for step in range(1, settings.steps + 1):
        loss = flow.nn.functional.mse_loss(model(features), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        progress.step(step, loss.numpy())
    if folder := output("model"):
        flow.save(model.state_dict(), str(folder), global_dst_rank=0)
    weights = (each.to_local().numpy() for each in model.parameters())
    progress.finish(weights, data, device=device, rdma=uses_rdma, product_error=error, nodes=flow.env.get_node_size())


if __name__ == "__main__":
    main()
