"""Each rank does all-reduce with its two neighbours in a ring, and reports Gbit/s and the transport."""

import json
import os
import re
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

NCCL_LOG = Path("/tmp/nccl.log")
PATIENCE = timedelta(minutes=3)
SECONDS = 2


def gbit_per_second(group: dist.ProcessGroup, device: torch.device) -> float:
    """Between two ranks, each sends as many bytes as the tensor has."""
    values = torch.zeros(2**26 if device.type == "cuda" else 2**20, device=device)
    dist.all_reduce(values, group=group)  # it connects them
    rounds, started = 0, time.perf_counter()
    while not values[0].item():  # the first value carries word that either has had enough
        values[0] = float(time.perf_counter() - started > SECONDS)
        dist.all_reduce(values, group=group)
        rounds += 1
    return float(rounds * values.numel() * values.element_size() * 8 / (time.perf_counter() - started) / 1e9)


def main() -> None:
    has_cuda = torch.cuda.is_available()
    os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_FILE=str(NCCL_LOG))
    dist.init_process_group("nccl" if has_cuda else "gloo", timeout=PATIENCE)
    rank, size, device = dist.get_rank(), dist.get_world_size(), torch.device("cuda" if has_cuda else "cpu")
    pairs = sorted({(min(one, (one + 1) % size), max(one, (one + 1) % size)) for one in range(size)})
    groups = {pair: dist.new_group(list(pair), timeout=PATIENCE) for pair in pairs}
    # Pairs that share no rank go at once, so that 200 nodes take no longer than 4.
    for pair in sorted(pairs, key=lambda pair: (pair[1] - pair[0] > 1, pair[0] % 2)):
        if rank in pair:
            rate = gbit_per_second(groups[pair], device)
            if rank == pair[0]:
                print("trainyard-result", json.dumps({f"gbit-{pair[0]}-{pair[1]}": round(rate, 4)}), flush=True)
    dist.barrier()
    if rank == 0:
        network = re.search(r"Using network (\S+)", NCCL_LOG.read_text()) if has_cuda else None
        print("trainyard-result", json.dumps({"transport": f"NCCL over {network[1]}" if network else "Gloo over TCP"}))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
