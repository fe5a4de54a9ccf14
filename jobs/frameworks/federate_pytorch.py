"""The model of pangu.py in PyTorch's own terms, as a site of a federation."""

from argparse import Namespace
from typing import Any

import torch
from languages import LENGTH, take_part
from torch import Tensor, distributed, nn
from torch.nn import functional

_VOCABULARY = 256


def _normal(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


class Block(nn.Module):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.merge = (nn.Linear(hidden, hidden, bias=False) for _ in range(4))
        self.up, self.down = nn.Linear(hidden, 4 * hidden, bias=False), nn.Linear(4 * hidden, hidden, bias=False)

    def forward(self, state: Tensor, queries: Tensor | None) -> Tensor:
        known = _normal(state)
        parts = self.query(known if queries is None else queries.expand_as(known)), self.key(known), self.value(known)
        by_head = (each.unflatten(2, (self.heads, -1)).transpose(1, 2) for each in parts)
        found = functional.scaled_dot_product_attention(*by_head, is_causal=True)
        state = state + self.merge(found.transpose(1, 2).flatten(2))
        return state + self.down(self.up(_normal(state)).relu())


class PanGu(nn.Module):
    def __init__(self, layers: int, hidden: int, heads: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(_VOCABULARY, hidden)
        self.positions, self.queries = nn.Embedding(LENGTH, hidden), nn.Embedding(LENGTH, hidden)
        self.blocks = nn.ModuleList(Block(hidden, heads) for _ in range(layers))
        for weight in self.parameters():
            nn.init.normal_(weight, std=0.02)

    def forward(self, windows: Tensor) -> Tensor:
        state = self.tokens(windows[:, :-1]) + self.positions.weight
        for block in self.blocks:
            state = block(state, self.queries.weight if block is self.blocks[-1] else None)
        scores = _normal(state) @ self.tokens.weight.T
        return functional.cross_entropy(scores.flatten(0, 1), windows[:, 1:].flatten())


class Learner:
    def __init__(self, given: Namespace) -> None:
        torch.manual_seed(0)
        self.rank = self.copy = distributed.get_rank()
        self.copies, self.model = distributed.get_world_size(), PanGu(given.layers, given.hidden, given.heads)
        self.shared = nn.parallel.DistributedDataParallel(self.model)
        self.optimizer = torch.optim.Adam(self.model.parameters(), given.learning_rate)

    def weights(self) -> dict[str, Any]:
        return {name: each.numpy() for name, each in self.model.state_dict().items()}

    def load(self, weights: dict[str, Any]) -> None:
        self.model.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})

    def step(self, windows: Any) -> float:
        self.optimizer.zero_grad()
        (loss := self.shared(torch.from_numpy(windows).long())).backward()
        self.optimizer.step()
        return float(loss.item())

    def loss(self, windows: Any) -> float:
        return float(self.model(torch.from_numpy(windows).long()).item())

    def broadcast(self, values: Any) -> Any:
        distributed.broadcast(torch.from_numpy(values), src=0)
        return values


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    take_part(Learner)
    distributed.destroy_process_group()
