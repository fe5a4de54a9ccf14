"""torchrun, through which every launcher here starts its ranks in the end."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import string
import sys
from typing import Any

from .run import GROUP, fitted_ranks, is_rank, tell


def start_ranks(words: list[str], ranks: int) -> None:
    """Runs the words once for each rank. torchrun puts the local rank in place of `${local_rank}` in them."""
    from torch.distributed import run

    arguments = run.parse_args([f"--nproc_per_node={ranks}", "--no_python", "placeholder"])
    arguments.training_script, *arguments.training_script_args = words  # past the parser, which takes any prefix
    run.run(arguments)


def as_text(words: list[str]) -> list[str]:
    """Keeps torchrun from reading a dollar sign in a program's arguments."""
    return [words[0], *(word.replace("$", "$$") for word in words[1:])]


def start_given_ranks() -> None:
    start_ranks(as_text(json.loads(os.environ.pop("TRAINYARD_RANK_WORDS"))), GROUP["ranks"])


def fit_torchrun(api: Any) -> None:
    launch = api.launch_agent

    @functools.wraps(launch)
    def launch_agent(config: Any, entrypoint: Any, arguments: list[Any], *more: Any, **options: Any) -> Any:
        if is_rank():
            return _go_on_as_this_rank(entrypoint, arguments)
        config = _fitted(config)
        _be_patient()
        os.environ["TRAINYARD_IS_RANK"] = "1"
        try:
            result = launch(config, entrypoint, arguments, *more, **options)
        except Exception:
            tell("failed", "torchrun")
            raise
        finally:
            del os.environ["TRAINYARD_IS_RANK"]
        tell("finished", "torchrun")
        return result

    api.launch_agent = launch_agent


def _go_on_as_this_rank(entrypoint: Any, arguments: list[Any]) -> Any:
    """The pod's ranks have been started already, and each of them has called the launcher."""
    if callable(entrypoint):
        return {int(os.environ["RANK"]): entrypoint(*arguments)}
    words = [string.Template(word).safe_substitute(local_rank=os.environ["LOCAL_RANK"]) for word in arguments]
    sys.stdout.flush()
    return os.execvp(entrypoint, [entrypoint, *words])


def _fitted(config: Any) -> Any:
    """Keeps the launcher's own settings, but for where the ranks meet and how many they are."""
    ranks = fitted_ranks("torchrun", config.max_nodes, config.nproc_per_node)
    rendezvous, pods = GROUP["meeting"], GROUP["pods"]
    settings = {key: value for key, value in config.rdzv_configs.items() if key.endswith("timeout")}
    if GROUP["elastic"]:
        least, _, most = rendezvous["PET_NNODES"].partition(":")
        changes = {"min_nodes": int(least), "max_nodes": int(most or least), "rdzv_backend": "c10d"}
        changes.update(rdzv_endpoint=rendezvous["PET_RDZV_ENDPOINT"], max_restarts=int(rendezvous["PET_MAX_RESTARTS"]))
    else:
        settings["rank"] = int(rendezvous["PET_NODE_RANK"])
        changes = {"min_nodes": pods, "max_nodes": pods, "rdzv_backend": "static"}
        changes["rdzv_endpoint"] = f"{rendezvous['PET_MASTER_ADDR']}:{rendezvous['PET_MASTER_PORT']}"
    # `--standalone` makes up another id in each pod.
    return dataclasses.replace(config, nproc_per_node=ranks, run_id="none", rdzv_configs=settings, **changes)


def _be_patient() -> None:
    """torchrun kills its ranks 30 s after SIGTERM. Newer ones read a variable; older ones have only this default."""
    from torch.distributed.elastic.multiprocessing import PContext

    if "TORCH_ELASTIC_SHUTDOWN_TIMEOUT" in os.environ:
        PContext.close.__defaults__ = (None, int(os.environ["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"]))
