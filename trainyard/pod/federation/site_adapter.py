"""The module `trainyard_federation`, which a participant's own code imports. It needs Python 3.7 and NumPy."""

from __future__ import annotations

import functools
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trainyard.pod.federation.invitation import invitation_in
from trainyard.pod.federation.site_link import Link
from trainyard.pod.federation.site_mapping import NameMapping
from trainyard.pod.federation.tensor_file import Tensor, bytes_in, file_size, header_of

_WAIT, _END = 0, -1
_PIECE_BYTES = 2**20


class Round(NamedTuple):
    number: int
    steps: int
    weights: dict[str, Any]


class Site:
    """Yields the federation's rounds. Afterwards, `weights` are those of the final model.

    With several ranks, each rank makes a `Site`. Only the one with `speaks` talks to the coordinator, and `broadcast`
    must return that rank's array on every rank.
    """

    def __init__(
        self, weights: dict[str, Any], speaks: bool = True, broadcast: Callable[[Any], Any] | None = None
    ) -> None:
        if "TRAINYARD_FEDERATION" not in os.environ:
            raise SystemExit("This is no participant. Give the run `federation.join`, or start it by `trainyard join`.")
        if not (speaks or broadcast):
            raise ValueError("A rank that does not speak needs `broadcast`.")
        settings = json.loads(os.environ["TRAINYARD_FEDERATION"])
        try:
            self._mapping = NameMapping(settings["mapping"], weights)
        except ValueError as error:
            raise SystemExit(f"The model cannot be shared: {error}.") from None
        self.weights, self._broadcast = weights, broadcast
        self._speaker = _LeadRank(settings, self._mapping) if speaks else None
        self._unreported: int | None = None

    def __iter__(self) -> Iterator[Round]:
        try:
            while True:
                number, steps = self._next()
                if number == _END:
                    return
                self._unreported = number
                yield Round(number, steps, self.weights)
                if self._speaker and self._unreported:
                    raise RuntimeError(f"Round {number} ended without a call of `report`.")
        finally:
            if self._speaker:
                self._speaker.link.leave()

    def report(self, weights: dict[str, Any], examples: int, **metrics: float) -> None:
        """Sends this round's weights and metrics. `examples` is this site's weight in the mean.

        Call it once in each round. On a rank without `speaks`, it sends nothing.
        """
        if self._unreported is None:
            raise RuntimeError("`report` is called once in each round.")
        number, self._unreported = self._unreported, None
        if self._speaker:
            self._speaker.deliver(number, weights, int(examples), metrics)

    def _next(self) -> tuple[int, int]:
        number, steps = _WAIT, 0
        while number == _WAIT:  # the ranks broadcast every few seconds, so that no collective times out
            if self._speaker:
                number, steps, self.weights = self._speaker.fetch(self.weights)
            if self._broadcast:
                number, steps = map(int, self._broadcast(np.array([number, steps], "int32")))
        if self._broadcast:
            own = self.weights if self._speaker else self._mapping.blanks()
            self.weights = {name: np.asarray(self._broadcast(own[name])) for name in sorted(own)}
        return number, steps


class _LeadRank:
    def __init__(self, settings: dict[str, Any], mapping: NameMapping) -> None:
        try:
            invitation = invitation_in(Path(settings["invitation"]).read_text(encoding="utf-8"))
        except ValueError as error:
            raise SystemExit(f"The invitation cannot be read: {error}.") from None
        self.link = Link(invitation._replace(address=settings["address"] or invitation.address), settings["patience"])
        self._mapping, self._allowed = mapping, settings["metrics"]
        self._hello = json.dumps(mapping.layout).encode()
        self._task: dict[str, Any] = {}
        self.link.keep_alive()

    def fetch(self, own: dict[str, Any]) -> tuple[int, int, dict[str, Any]]:
        """Polls the coordinator once. Returns the round (or `_WAIT` or `_END`), its steps and the weights."""
        task = self.link.try_request(self._poll) or {"do": "wait"}
        if task["do"] == "offer":
            self.deliver(0, own, 1, {})
        elif task["do"] != "wait":
            weights = self.link.try_request(self._download)
            if weights:
                return (_END, 0, weights) if task["do"] == "end" else (task["round"], task["steps"], weights)
        return _WAIT, 0, own

    def deliver(self, number: int, weights: dict[str, Any], examples: int, metrics: dict[str, float]) -> None:
        """Uploads a round's weights, and retries after an outage for as long as the round still wants them."""
        shared = {name: float(value) for name, value in metrics.items() if self._may_share(name)}
        report = {"examples": examples, "metrics": {name: each for name, each in shared.items() if math.isfinite(each)}}
        send = functools.partial(self._upload, number, weights, json.dumps(report))
        while not self.link.try_request(send):
            while not self.link.try_request(self._poll):
                pass
            if self._task.get("round") != number:
                print(f"Round {number} takes nothing more from this site.", flush=True)
                return

    def _may_share(self, metric: str) -> bool:
        if not re.fullmatch(r"[-\w]{1,32}", metric, re.ASCII):
            raise ValueError(f"{metric!r} cannot name a metric. Use up to 32 letters, digits, - and _.")
        return self._allowed is None or metric in self._allowed

    def _poll(self) -> dict[str, Any]:
        with self.link.request("POST", "/next", self._hello) as answer:
            self._task = dict(json.load(answer))
        return self._task

    @property
    def _layout(self) -> dict[str, Tensor]:
        """Returns the layout for transfers: always this site's own shapes, with the types of the federation's model."""
        types = self._task["types"]
        return {name: Tensor(types[name], each.shape) for name, each in self._mapping.layout.items()}

    def _download(self) -> dict[str, Any]:
        layout = self._layout
        weights: dict[str, Any] = {}
        with self.link.request("GET", f"/model/{self._task['model']}") as answer:
            header = header_of(layout)
            if answer.read(len(header)) != header:
                raise OSError("its model is not this site's")
            for name, tensor in layout.items():
                values = np.empty(bytes_in(tensor), "uint8")
                if answer.readinto(memoryview(values)) != len(values):
                    raise OSError("the model was cut short")
                weights.update([self._mapping.to_local(name, values.view(tensor.dtype))])
        return weights

    def _upload(self, number: int, weights: dict[str, Any], report: str) -> bool:
        layout = self._layout

        def pieces() -> Iterator[Any]:
            yield header_of(layout)
            for name, tensor in layout.items():
                content = memoryview(self._mapping.to_shared(name, weights, tensor.dtype).view("uint8"))
                yield from (content[start : start + _PIECE_BYTES] for start in range(0, len(content), _PIECE_BYTES))

        headers = {"Content-Length": str(file_size(layout)), "Trainyard-Report": report}
        with self.link.request("PUT", f"/update/{number}", pieces(), headers) as answer:
            print(answer.read(10_000).decode(errors="replace"), flush=True)
        return True
