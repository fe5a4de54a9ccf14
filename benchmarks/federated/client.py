"""client trainyard|flower|server MEGABYTES ROUNDS [ADDRESS SITES]: one training, under either coordinator.

It does next to nothing, so that no overhead hides in it. Each round prints when it began.
"""

import sys
import time
from typing import Any

import numpy as np

_TENSORS = 20
kind, megabytes, rounds = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


def first_weights() -> list[Any]:
    chance = np.random.default_rng(0)
    return [chance.random(megabytes * 10**6 // 4 // _TENSORS, "float32") for _ in range(_TENSORS)]


def train(weights: list[Any]) -> list[Any]:
    print("began", time.monotonic(), flush=True)
    for each in weights:
        each += 1
    return weights


def with_trainyard() -> None:
    from trainyard_federation import Site

    site = Site({str(number): each for number, each in enumerate(first_weights())})
    for turn in site:
        site.report(dict(zip(turn.weights, train(list(turn.weights.values())), strict=True)), 1)


def with_flower() -> None:
    from flwr.client import NumPyClient, start_client

    class Client(NumPyClient):
        def get_parameters(self, config: object) -> list[Any]:
            return first_weights()

        def fit(self, parameters: list[Any], config: object) -> tuple[list[Any], int, dict[str, float]]:
            return train(parameters), 1, {}

    start_client(server_address=sys.argv[4], client=Client().to_client(), insecure=True)


def flowers_server() -> None:
    from flwr.server import ServerConfig, start_server, strategy

    everyone = dict.fromkeys(("min_fit_clients", "min_available_clients"), int(sys.argv[5]))
    averaging = strategy.FedAvg(fraction_evaluate=0, **everyone)
    start_server(server_address=sys.argv[4], config=ServerConfig(rounds), strategy=averaging)


{"trainyard": with_trainyard, "flower": with_flower, "server": flowers_server}[kind]()
