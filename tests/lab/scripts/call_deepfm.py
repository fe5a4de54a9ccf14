"""Trains the generated TorchScript as the native code of PyTorch-On-Angel would: it passes in all weights."""

import os

import torch

model, rows = torch.jit.load(os.environ["MODEL"] + "/deepfm.pt"), 256
torch.manual_seed(0)
chosen = torch.randint(10, (rows, model.n_fields)) + 10 * torch.arange(model.n_fields)
targets, feats = (chosen[:, 0] < 5).float().view(-1, 1), chosen.view(-1)
index, values = torch.arange(rows).repeat_interleave(model.n_fields), torch.ones(len(feats))
tables = [torch.zeros(1, 1), torch.zeros(model.input_dim, 1), torch.randn(model.input_dim, model.embedding_dim) / 100]
bias, weights, embedding, *mats = held = [each.detach().requires_grad_() for each in (*tables, *model.mats)]


def called(training: int) -> torch.Tensor:
    return model.forward_(rows, training, index, feats, values, targets, bias, weights[feats], embedding[feats], mats)


optimizer = torch.optim.Adam(held, lr=0.01)
for _ in range(50):
    optimizer.zero_grad()
    called(1).backward()
    optimizer.step()
right = ((called(0) > 0.5).float() == targets.view(-1)).float().mean()
print(f"trainyard-result right={right.item():.2f} type={model.get_type()}")
