"""Writes deepfm.pt, a DeepFM in TorchScript as the native code of PyTorch-On-Angel 0.3 calls it."""

# TorchScript would read such a comment beside a method as its signature.
# mypy: disable-error-code="untyped-decorator"

import argparse
import os
from typing import List

import torch
from torch import Tensor


class DeepFm(torch.nn.Module):
    def __init__(self, features: int, fields: int, rank: int, hidden: List[int]) -> None:
        super().__init__()
        # The servers hold the real weights. These tell the native code their shapes.
        self.input_dim, self.n_fields, self.embedding_dim = features, fields, rank
        self.bias = torch.nn.Parameter(torch.zeros(1, 1))
        self.weights = torch.nn.Parameter(torch.zeros(1, 1))
        self.embedding = torch.nn.Parameter(torch.zeros(1, rank))
        widths, self.mats = [fields * rank, *hidden, 1], []
        for rows, columns in zip(widths, widths[1:]):
            self.mats.append(torch.nn.Parameter(torch.nn.init.xavier_uniform_(torch.empty(rows, columns))))
            self.mats.append(torch.nn.Parameter(torch.zeros(1, columns)))

    @torch.jit.export
    def forward_(
        self,
        batch_size: int,
        training: int,
        index: Tensor,
        feats: Tensor,
        values: Tensor,
        targets: Tensor,
        bias: Tensor,
        weights: Tensor,
        embeddings: Tensor,
        mats: List[Tensor],
    ) -> Tensor:
        """`weights` and `embeddings` have a row for each of the batch's pairs, and every sample has all fields."""
        linear = (weights.view(-1) * values.view(-1)).view(batch_size, -1).sum(1) + bias.view(-1)
        fields = (embeddings * values.view(-1, 1)).view(batch_size, -1, embeddings.size(1))
        crossed = 0.5 * (fields.sum(1).pow(2) - fields.pow(2).sum(1)).sum(1)
        deep = fields.view(batch_size, -1)
        for at in range(0, len(mats), 2):
            deep = (torch.relu(deep) if at > 0 else deep).matmul(mats[at]) + mats[at + 1]
        scores = linear + crossed + deep.view(-1)
        if training == 1:
            return torch.nn.functional.binary_cross_entropy_with_logits(scores, (targets.view(-1) > 0).float())
        return torch.sigmoid(scores)

    def forward(self, batch_size: int, index: Tensor, feats: Tensor, values: Tensor) -> Tensor:
        own = self.weights.index_select(0, feats), self.embedding.index_select(0, feats)
        return self.forward_(batch_size, 0, index, feats, values, values, self.bias, own[0], own[1], self.mats)

    @torch.jit.export
    def get_name(self) -> str:
        return "DeepFM"

    @torch.jit.export
    def get_type(self) -> str:
        return "BIAS_WEIGHT_EMBEDDING_MATS"


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("features", "fields", "rank"):
        parser.add_argument(f"--{name}", type=int, required=True)
    given = parser.parse_args()
    torch.manual_seed(0)
    model = torch.jit.script(DeepFm(given.features, given.fields, given.rank, [80, 50]))
    model.save(os.environ["TRAINYARD_OUTPUT"] + "/deepfm.pt")


if __name__ == "__main__":
    main()
