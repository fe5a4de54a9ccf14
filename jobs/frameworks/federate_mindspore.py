"""The model of pangu.py as a site of a federation, with any parallel sizes."""

from argparse import Namespace
from typing import Any

import mindspore as ms
from languages import LENGTH, take_part
from mindspore import communication
from pangu import Group, PanGu
from train_pangu import Training, join_ranks


class Learner:
    def __init__(self, given: Namespace, sharing: Group, copies: Group) -> None:
        self.rank, self.copy, self.copies = communication.get_rank(), copies.place, copies.size
        self.model = PanGu(given.layers, given.hidden, given.heads, LENGTH, sharing)
        self.training, self._copies = Training(self.model, given.learning_rate), copies
        self._everyone = Group("all", [list(range(communication.get_group_size()))])

    def weights(self) -> dict[str, Any]:
        return {name: self.model.whole(name, each.asnumpy()) for name, each in self.training.weights.items()}

    def load(self, weights: dict[str, Any]) -> None:
        for name, parameter in self.training.weights.items():
            # After `set_data`, the compiled optimizer would go on with the parameter's old memory.
            ms.ops.assign(parameter, ms.Tensor(self.model.own_part(name, weights[name])))

    def step(self, windows: Any) -> float:
        return self.training.step(windows, self._copies)

    def loss(self, windows: Any) -> float:
        tokens, following = ms.Tensor(windows[:, :-1].copy()), ms.Tensor(windows[:, 1:].copy())
        return float(self.model.loss(self.training.weights, tokens, following).asnumpy())

    def broadcast(self, values: Any) -> Any:
        own = (values * (self.rank == 0)).astype("float32")
        return self._everyone.sum(ms.Tensor(own)).asnumpy().astype(values.dtype)


if __name__ == "__main__":
    groups = join_ranks()
    take_part(lambda given: Learner(given, *groups))
