"""Adapts Lightning's Trainer and Fabric, which take their size from their arguments and not from the actual ranks."""

from __future__ import annotations

import functools
import os
from typing import Any

from .run import GROUP, fitted_ranks, is_rank

_fitted: list[object] = []


def fit_trainer(module: Any) -> None:
    """Patches `Trainer` to take `devices` and `num_nodes` from the run."""
    _fit(module.Trainer)


def fit_fabric(module: Any) -> None:
    """Patches `Fabric` to take `devices` and `num_nodes` from the run."""
    _fit(module.Fabric)


def _fit(kind: Any) -> None:
    original_init = kind.__init__

    @functools.wraps(original_init)
    def patched_init(self: Any, *arguments: Any, **options: Any) -> None:
        devices, nodes = _count(options.get("devices")), options.get("num_nodes")
        # Lightning advises a second Trainer with one device, to test on after the training.
        is_for_testing = _fitted and devices == 1 and nodes in (None, 1)
        if is_for_testing or (GROUP["size"] == 1 and not is_rank() and devices in (None, 1) and nodes in (None, 1)):
            original_init(self, *arguments, **options)
            return
        ranks = fitted_ranks(f"Lightning's {kind.__name__}", nodes, devices)
        if is_rank():
            ranks = int(os.environ["LOCAL_WORLD_SIZE"])
        elif ranks > 1:
            _leave_ranks_to_lightning()
        pods = int(os.environ.get("GROUP_WORLD_SIZE", GROUP["pods"]))
        original_init(self, *arguments, **dict(options, devices=ranks, num_nodes=pods))
        _fitted.append(kind)
        if is_rank() and ranks * pods != int(os.environ["WORLD_SIZE"]):
            _allow_unequal_pods(self.strategy)

    kind.__init__ = patched_init


def _count(devices: object) -> int | None:
    if isinstance(devices, str) and "," in devices:
        devices = devices.strip(", ").split(",")
    if isinstance(devices, (list, tuple)):
        return len(devices)
    return int(str(devices)) if str(devices).isdecimal() else None


def _leave_ranks_to_lightning() -> None:
    """Unsets the rank variables, since Lightning starts the pod's other ranks only if LOCAL_RANK is not set."""
    if "TRAINYARD_LIGHTNING" not in os.environ:
        os.environ["TRAINYARD_LIGHTNING"] = "1"  # the ranks that it starts must keep theirs
        for name in ("LOCAL_RANK", "LOCAL_WORLD_SIZE", "RANK", "TORCHELASTIC_RUN_ID", "WORLD_SIZE"):
            os.environ.pop(name, None)


def _allow_unequal_pods(strategy: Any) -> None:
    """Makes Lightning use the real world size.

    By itself, it multiplies the nodes by this pod's devices to check the size and to divide the data.
    """
    strategy.cluster_environment.validate_settings = lambda *_, **__: None
    sampler_kwargs = property(lambda self: {"num_replicas": self.world_size, "rank": self.global_rank})
    type(strategy).distributed_sampler_kwargs = sampler_kwargs
