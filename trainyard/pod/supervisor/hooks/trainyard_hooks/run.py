"""Reads the supervisor's description of the run, and reports events back to the supervisor."""

from __future__ import annotations

import json
import os
import sys

GROUP = json.loads(os.environ["TRAINYARD_GROUP"])
"""A `Group` of `trainyard.pod.api`, with `events`, `supervisor`, and the operator's variables as `meeting`."""


def is_rank() -> bool:
    """Tells whether a launcher has started this process, or one above it, as one of the pod's ranks."""
    return "TRAINYARD_IS_RANK" in os.environ


def tell(kind: str, detail: object = "") -> None:
    """Appends an event to the file that the supervisor reads."""
    try:
        with open(GROUP["events"], "a") as file:  # noqa: PTH123 (pathlib is slow to import)
            file.write(json.dumps({"kind": kind, "detail": detail}) + "\n")
    except OSError:  # a report must never end the training
        pass


def fitted_ranks(source: str, machines: int | None, ranks_each: int | None) -> int:
    """Returns this pod's ranks, and refuses a size that contradicts the run's. None stands for a size left open.

    Settings for one machine fit if they give the ranks of one pod, or those of the whole run.
    """
    pods, ranks = GROUP["pods"], int(GROUP["ranks"])
    fitting = (None, ranks, GROUP["size"] if machines in (None, 1) else None)
    if (machines in (None, 1, pods) or GROUP["elastic"]) and (ranks_each in fitting or not GROUP["sized"]):
        return ranks if GROUP["sized"] else ranks_each or ranks
    asked = f"{machines or 1} x {ranks_each or ranks} ranks"
    message = (
        f"{source} asks for {asked}, and the run has {pods} x {ranks}. "
        "Take the size out there, or change the run's `nodes`, `gpus` or `processes`."
    )
    tell("refused", message)
    sys.exit(f"trainyard: {message}")
