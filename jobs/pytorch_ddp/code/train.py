"""Data-parallel training on the UCI handwritten digits (E. Alpaydin and C. Kaynak), as scikit-learn ships them.

With --data it trains on any table of numbers and labels. Each rank trains on its own share of the samples.
After a retry it goes on from the checkpoint.
"""

import argparse
import hashlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

HELD_OUT = 360
GLOBAL_BATCH = 128


def split_digits() -> tuple[TensorDataset, TensorDataset]:
    pixels, labels = load_digits(return_X_y=True)
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    pixels, labels = torch.tensor(pixels / 16, dtype=torch.float32)[order], torch.tensor(labels)[order]
    return TensorDataset(pixels[HELD_OUT:], labels[HELD_OUT:]), TensorDataset(pixels[:HELD_OUT], labels[:HELD_OUT])


def read_split(folder: Path) -> tuple[TensorDataset, TensorDataset]:
    def read(name: str) -> TensorDataset:
        with np.load(folder / name) as arrays:
            return TensorDataset(torch.tensor(arrays["features"]), torch.tensor(arrays["labels"]))

    return read("training.npz"), read("held_out.npz")


def join_ranks() -> torch.device:
    if not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl")
    return device


def train_epoch(model: nn.Module, batches: DataLoader, optimizer: torch.optim.Optimizer, device: torch.device) -> float:
    total = 0.0
    for pixels, labels in batches:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(pixels.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(batches)


def save(state: dict[str, object], checkpoint: Path) -> None:
    """In one step, so that a rank that is killed leaves the last whole checkpoint."""
    unfinished = checkpoint.with_suffix(".unfinished")
    torch.save(state, unfinished)
    unfinished.replace(checkpoint)


def weights_digest(model: nn.Module) -> str:
    weights = nn.utils.parameters_to_vector(model.parameters())
    return hashlib.sha256(weights.detach().cpu().numpy().tobytes()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--learning-rate", type=float, required=True)
    parser.add_argument("--data", type=Path, help="a folder with training.npz and held_out.npz")
    settings = parser.parse_args()
    # Ranks share a log, and unbuffered output would mix their lines.
    sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115
    training, held_out = read_split(settings.data) if settings.data else split_digits()
    features, classes = (
        training.tensors[0].shape[1],
        1 + max(int(each.tensors[1].max()) for each in (training, held_out)),
    )

    device = join_ranks()
    rank, ranks = dist.get_rank(), dist.get_world_size()
    held = ",".join(sorted(map(str, Path("/dev").glob("nvidia[0-9]*")))) or "no GPU"
    print(f"rank {rank} of {ranks} computes on {device}, holding {held}")

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(features, 128), nn.ReLU(), nn.Linear(128, classes)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=settings.learning_rate, momentum=0.9)
    output = os.environ.get("TRAINYARD_OUTPUT")
    checkpoint = Path(output, "checkpoint.pt") if output else None
    epochs_done = 0
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        epochs_done = state["epochs"]
        print(f"going on after epoch {epochs_done}")

    sampler = DistributedSampler(training, seed=0)
    batches = DataLoader(training, batch_size=max(1, GLOBAL_BATCH // ranks), sampler=sampler)
    parallel_model = DistributedDataParallel(model)
    for epoch in range(epochs_done + 1, settings.epochs + 1):
        sampler.set_epoch(epoch)
        loss = train_epoch(parallel_model, batches, optimizer, device)
        print(f"epoch {epoch} loss {loss:.4f}")
        if rank == 0:
            print(f"trainyard-metric step={epoch} loss={loss:.4f}")
        if checkpoint and rank == 0:
            save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epochs": epoch}, checkpoint)

    print(f"weights {weights_digest(model)}")
    if rank == 0:
        pixels, labels = held_out.tensors
        accuracy = (model(pixels.to(device)).argmax(1).cpu() == labels).float().mean().item()
        results = {"accuracy": round(accuracy, 4), "device": device.type}
        print(f"trainyard-result {json.dumps(results | ({'checkpoint': str(checkpoint)} if checkpoint else {}))}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
