"""DeepSpeed's launcher. By itself it knows of other machines only through a hostfile and SSH."""

from __future__ import annotations

import os
import sys
from typing import Any

from .run import GROUP, fitted_ranks, is_rank
from .torchrun import as_text, start_ranks


def fit_deepspeed(runner: Any) -> None:
    """Patches the `deepspeed` command to start this pod's ranks with torchrun, except when it autotunes."""
    original_main = runner.main

    def main(words: list[str] | None = None) -> None:
        """Starts the ranks with torchrun, and gives them what DeepSpeed's launcher would."""
        given = runner.parse_args(words)
        if getattr(given, "autotuning", ""):
            original_main(words)
            return
        machines, ranks = (None, None) if is_rank() else _size(given)
        ranks = fitted_ranks("deepspeed", machines, ranks)
        python = [] if given.no_python else [sys.executable, "-u", *(["-m"] if given.module else [])]
        script = as_text([*python, given.user_script, *given.user_args])
        if not given.no_local_rank:
            script.insert(len(python) + 1, "--local_rank=${local_rank}")
        pod = GROUP["meeting"].get("PET_NODE_RANK", "0")
        os.environ.update(LOCAL_SIZE=str(ranks), CROSS_RANK=pod, CROSS_SIZE=str(GROUP["pods"]))
        start_ranks(script, ranks)

    runner.main = main


def _size(given: Any) -> tuple[int | None, int | None]:
    hosts = given.include.split("@") if given.include else []
    if hosts and ":" in hosts[0]:
        return len(hosts), len(hosts[0].partition(":")[2].split(","))
    return given.num_nodes if given.num_nodes > 0 else None, given.num_gpus if given.num_gpus > 0 else None
