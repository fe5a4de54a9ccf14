"""A site's part in training one language model, whatever its framework. Each site has one made-up language."""

import json
from argparse import Namespace
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from common import digest, options, output, say
from trainyard_federation import Site

LENGTH = 32
_LANGUAGES = ("ptkmn aiu", "bdgrl eoy", "szfvh aeo")


class Learner(Protocol):
    rank: int
    copy: int
    """Which of the model's `copies` at this site the rank belongs to."""
    copies: int

    def weights(self) -> dict[str, Any]: ...
    def load(self, weights: dict[str, Any]) -> None: ...
    def step(self, windows: Any) -> float: ...
    def loss(self, windows: Any) -> float: ...
    def broadcast(self, values: Any) -> Any: ...


def text_in(language: int, words: int, seed: int) -> Any:
    """A language has thirty words, of which some are far commoner than others."""
    consonants, vowels = map(list, _LANGUAGES[language].split())
    maker = np.random.default_rng(language)
    known = ["".join(maker.choice(consonants) + maker.choice(vowels) for _ in range(2 + n % 2)) for n in range(30)]
    shares = 1 / np.arange(1, len(known) + 1)
    chosen = np.random.default_rng([language, seed]).choice(known, words, p=shares / shares.sum())
    return np.frombuffer(" ".join(chosen).encode(), "uint8").astype("int32")


def windows_of(text: Any, count: int, seed: list[int]) -> Any:
    starts = np.random.default_rng(seed).integers(len(text) - LENGTH, size=count)
    return text[starts[:, None] + np.arange(LENGTH + 1)]


def take_part(make: Callable[[Namespace], Learner]) -> None:
    given = options(language=0, layers=2, hidden=32, heads=4, batch=16, learning_rate=0.003, steps_alone=0)
    learner, text = make(given), text_in(given.language, 20_000, seed=0)
    joint = np.concatenate([windows_of(text_in(each, 2000, seed=1), 64, [0]) for each in range(len(_LANGUAGES))])

    def batch(model: Learner, *seed: int) -> Any:
        return windows_of(text, given.batch, [*seed, model.copy])

    site = Site(learner.weights(), speaks=learner.rank == 0, broadcast=learner.broadcast)
    for turn in site:
        learner.load(turn.weights)
        losses = [learner.step(batch(learner, turn.number, step)) for step in range(turn.steps)]
        examples = turn.steps * given.batch * learner.copies
        site.report(learner.weights(), examples, loss=float(np.mean(losses)), last_loss=losses[-1])
    last_update = learner.weights()
    if learner.rank == 0 and (file := output("last-update.npz")):
        np.savez(file, **last_update)
    learner.load(site.weights)
    own = {"weights": digest(learner.weights().values()), "data": digest([batch(learner, 0)])}
    results: dict[str, Any] = {f"rank-{learner.rank}": own, "joint_loss": learner.loss(joint)}
    if given.steps_alone:
        alone = make(given)
        for step in range(given.steps_alone):
            alone.step(batch(alone, 0, step))
        results["joint_loss_alone"] = alone.loss(joint)
    say(f"trainyard-result {json.dumps(results)}")
