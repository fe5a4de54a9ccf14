"""A line to fit, and the report by which a test counts the ranks and compares their weights."""

import json
import os

import torch


def model():
    torch.manual_seed(0)
    return torch.nn.Linear(4, 1)


def points():
    inputs = torch.randn(256, 4, generator=torch.Generator().manual_seed(1))
    return torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True))


def report(rank, size, parameters, first_batch):
    weights = sum((index + 1) * each.double().sum().item() for index, each in enumerate(parameters))
    told = {"size": size, "weights": round(weights, 6), "data": round(first_batch.double().sum().item(), 6)}
    os.write(1, f"trainyard-result {json.dumps({f'rank-{rank}': told})}\n".encode())
