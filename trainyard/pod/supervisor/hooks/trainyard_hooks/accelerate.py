"""Adapts Hugging Face's Accelerate to the run's pods, and with it Hugging Face's Trainer and TRL."""

from __future__ import annotations

import functools
import os
import socket
import sys
from typing import Any

from .run import GROUP, fitted_ranks, is_rank


def fit_state(state: Any) -> None:
    """Patches `PartialState`, which joins the process group, so that it forms a group on CPUs too."""
    original_init = state.PartialState.__init__

    @functools.wraps(original_init)
    def patched_init(self: Any, cpu: bool = False, **options: Any) -> None:
        # The command `trl` makes a state only to check its options. The rank is the script that it starts later.
        names = ("LOCAL_RANK", "RANK", "WORLD_SIZE") if "trl.cli" in sys.modules else ()
        hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
        # With no GPU, Accelerate forms a group only if told to use CPUs. Otherwise each rank would train alone.
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not cpu and not _has_accelerator():
            os.environ["ACCELERATE_USE_CPU"], cpu = "true", True
        try:
            original_init(self, cpu, **options)
        finally:
            os.environ.update(hidden)

    state.PartialState.__init__ = patched_init


def _has_accelerator() -> bool:
    import torch

    return any(hasattr(torch, name) and getattr(torch, name).is_available() for name in ("cuda", "npu", "xpu"))


def fit_accelerate_launch(launch: Any) -> None:
    """Patches `accelerate launch` to prepare one machine's ranks. The patched torchrun then joins the pods."""

    def as_one_machine(prepare: Any) -> Any:
        @functools.wraps(prepare)
        def prepared(arguments: Any) -> Any:
            arguments.num_processes = _ranks(arguments)
            with socket.socket() as free:  # Accelerate only checks that the port is free
                free.bind(("", 0))
                arguments.main_process_port = free.getsockname()[1]
            arguments.num_machines, arguments.machine_rank, arguments.gpu_ids = 1, 0, "all"
            return prepare(arguments)

        return prepared

    prepare_simple = launch.prepare_simple_launcher_cmd_env

    @functools.wraps(prepare_simple)
    def with_ranks(arguments: Any) -> Any:
        """Starts all of the pod's ranks. On CPUs or one GPU, Accelerate would start one process and no torchrun."""
        _ranks(arguments)
        arguments.num_processes, arguments.num_machines, arguments.gpu_ids = 1, 1, "all"
        words, variables = prepare_simple(arguments)
        return [GROUP["supervisor"], "ranks", sys.executable, *words], variables

    launch.prepare_simple_launcher_cmd_env = with_ranks
    for name in ("prepare_multi_gpu_env", "prepare_deepspeed_cmd_env"):
        setattr(launch, name, as_one_machine(getattr(launch, name)))


def _ranks(arguments: Any) -> int:
    has_flag = any(word.replace("-", "_").startswith("__num_processes") for word in sys.argv)
    machines = arguments.num_machines or 1
    if is_rank() or arguments.num_processes == GROUP["size"] or not (has_flag or arguments.config_file):
        return fitted_ranks("accelerate launch", None if is_rank() else machines, None)
    return fitted_ranks("accelerate launch", machines, arguments.num_processes // machines)
