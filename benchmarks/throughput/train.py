"""Data-parallel steps on random images. It reports how many samples a second all ranks together get through."""

import time

import torch
import torch.distributed as dist
from torch import nn

BATCH, WARM_UP_STEPS, STEPS = 64, 10, 120


def main() -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    blocks = [
        (nn.Conv2d(ins, outs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for ins, outs in [(3, 32), (32, 64), (64, 128)]
    ]
    layers = [layer for block in blocks for layer in block]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, 10)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, labels = torch.randn(BATCH, 3, 32, 32), torch.randint(10, [BATCH])

    def train(steps: int) -> float:
        started = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        return time.perf_counter() - started

    train(WARM_UP_STEPS)
    rate = STEPS * BATCH * dist.get_world_size() / train(STEPS)
    if dist.get_rank() == 0:
        print(f"trainyard-result rate={rate:.1f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
