"""Turns the sampled rows into arrays: features scaled to at most 1, and labels numbered from 0."""

import os
from pathlib import Path

import numpy as np


def main() -> None:
    table = np.loadtxt(Path(os.environ["INPUT"], "sample.csv"), delimiter=",", ndmin=2, encoding="utf-8-sig")
    features = table[:, :-1].astype(np.float32)
    features /= np.abs(features).max(axis=0).clip(min=np.finfo(np.float32).tiny)
    classes, labels = np.unique(table[:, -1], return_inverse=True)
    np.savez(Path(os.environ["TRAINYARD_OUTPUT"], "table.npz"), features=features, labels=labels)
    print(f"trainyard-result features={features.shape[1]} classes={len(classes)}")


if __name__ == "__main__":
    main()
