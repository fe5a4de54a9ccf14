"""Puts the rows in a random order, and holds some out of training."""

import argparse
import math
import os
from pathlib import Path

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", type=float, required=True)
    parser.add_argument("--seed", type=int, required=True)
    settings = parser.parse_args()

    with np.load(Path(os.environ["INPUT"], "table.npz")) as table:
        features, labels = table["features"], table["labels"]
    order = np.random.default_rng(settings.seed).permutation(len(labels))
    cut = math.ceil(len(order) * settings.held_out)
    for name, rows in {"held_out": order[:cut], "training": order[cut:]}.items():
        np.savez(Path(os.environ["TRAINYARD_OUTPUT"], f"{name}.npz"), features=features[rows], labels=labels[rows])
    print(f"trainyard-result training={len(order) - cut} held_out={cut}")


if __name__ == "__main__":
    main()
