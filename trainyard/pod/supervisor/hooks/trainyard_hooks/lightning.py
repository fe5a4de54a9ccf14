"""Lightning's Trainer and Fabric. Both take their size from their arguments, and not from the ranks that there are."""

from __future__ import annotations

import functools
import os
from typing import Any

from .run import GROUP, fitted_ranks, is_rank

_fitted: list[object] = []


def fit_trainer(module: Any) -> None:
    _fit(module.Trainer)


def fit_fabric(module: Any) -> None:
    _fit(module.Fabric)


def _fit(kind: Any) -> None:
    begin = kind.__init__

    @functools.wraps(begin)
    def begin_fitted(self: Any, *arguments: Any, **options: Any) -> None:
        devices, nodes = _count(options.get("devices")), options.get("num_nodes")
        # Lightning advises a second Trainer with one device, to test on after the training.
        is_for_testing = _fitted and devices == 1 and nodes in (None, 1)
        if is_for_testing or (GROUP["size"] == 1 and not is_rank() and devices in (None, 1) and nodes in (None, 1)):
            begin(self, *arguments, **options)
            return
        ranks = fitted_ranks(f"Lightning's {kind.__name__}", nodes, devices)
        if is_rank():
            ranks = int(os.environ["LOCAL_WORLD_SIZE"])
        elif ranks > 1:
            _leave_ranks_to_lightning()
        pods = int(os.environ.get("GROUP_WORLD_SIZE", GROUP["pods"]))
        begin(self, *arguments, **dict(options, devices=ranks, num_nodes=pods))
        _fitted.append(kind)
        if is_rank() and ranks * pods != int(os.environ["WORLD_SIZE"]):
            _allow_unequal_pods(self.strategy)

    kind.__init__ = begin_fitted


def _count(devices: object) -> int | None:
    if isinstance(devices, str) and "," in devices:
        devices = devices.strip(", ").split(",")
    if isinstance(devices, (list, tuple)):
        return len(devices)
    return int(str(devices)) if str(devices).isdecimal() else None


def _leave_ranks_to_lightning() -> None:
    """In a pod's only process, it starts its other ranks itself, unless it finds LOCAL_RANK set."""
    if "TRAINYARD_LIGHTNING" not in os.environ:
        os.environ["TRAINYARD_LIGHTNING"] = "1"  # the ranks that it starts must keep theirs
        for name in ("LOCAL_RANK", "LOCAL_WORLD_SIZE", "RANK", "TORCHELASTIC_RUN_ID", "WORLD_SIZE"):
            os.environ.pop(name, None)


def _allow_unequal_pods(strategy: Any) -> None:
    """Lightning multiplies the nodes by this pod's devices, to check the size and to divide the data."""
    strategy.cluster_environment.validate_settings = lambda *_, **__: None
    division = property(lambda self: {"num_replicas": self.world_size, "rank": self.global_rank})
    type(strategy).distributed_sampler_kwargs = division
