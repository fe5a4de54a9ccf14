"""Fits the slope of the rows that spark_rows wrote."""

import os
from pathlib import Path

import torch

text = "".join(file.read_text() for file in Path(os.environ["ROWS"], "rows").glob("part-*"))
rows = torch.tensor([float(word) for word in text.split()]).view(-1, 2) / 1000
slope = torch.zeros(1, requires_grad=True)
optimizer = torch.optim.SGD([slope], lr=0.5)
for _ in range(100):
    optimizer.zero_grad()
    (rows[:, 0] * slope - rows[:, 1]).pow(2).mean().backward()
    optimizer.step()
print(f"trainyard-result rows={len(rows)} slope={slope.item():.2f}")
