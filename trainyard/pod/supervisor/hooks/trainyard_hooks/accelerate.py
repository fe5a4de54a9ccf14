"""Hugging Face's Accelerate, and so its Trainer and TRL."""

from __future__ import annotations

import functools
import os
import socket
import sys
from typing import Any

from .run import GROUP, fitted_ranks, is_rank


def fit_state(state: Any) -> None:
    """Accelerate joins the group when its state is made."""
    begin = state.PartialState.__init__

    @functools.wraps(begin)
    def fitted(self: Any, cpu: bool = False, **options: Any) -> None:
        # The command `trl` makes one to check its options. The script that it then starts is the rank.
        names = ("LOCAL_RANK", "RANK", "WORLD_SIZE") if "trl.cli" in sys.modules else ()
        hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
        # With no GPU, it forms a group only if it is told to use CPUs. Each rank would else train alone.
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not cpu and not _has_accelerator():
            os.environ["ACCELERATE_USE_CPU"], cpu = "true", True
        try:
            begin(self, cpu, **options)
        finally:
            os.environ.update(hidden)

    state.PartialState.__init__ = fitted


def _has_accelerator() -> bool:
    import torch

    return any(hasattr(torch, name) and getattr(torch, name).is_available() for name in ("cuda", "npu", "xpu"))


def fit_accelerate_launch(launch: Any) -> None:
    """Has it prepare the ranks of one machine. It then calls torchrun, which is fitted to the whole run."""

    def as_one_machine(prepare: Any) -> Any:
        @functools.wraps(prepare)
        def prepared(arguments: Any) -> Any:
            arguments.num_processes = _ranks(arguments)
            with socket.socket() as free:  # it only checks that nothing listens there
                free.bind(("", 0))
                arguments.main_process_port = free.getsockname()[1]
            arguments.num_machines, arguments.machine_rank, arguments.gpu_ids = 1, 0, "all"
            return prepare(arguments)

        return prepared

    prepare_simple = launch.prepare_simple_launcher_cmd_env

    @functools.wraps(prepare_simple)
    def with_ranks(arguments: Any) -> Any:
        """On CPUs, and with one GPU, it would start one process and no torchrun."""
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
