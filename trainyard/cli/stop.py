from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_target
from trainyard.cli.completion import run_names
from trainyard.common.errors import TrainyardError


def stop(
    runs: Annotated[list[str] | None, typer.Argument(help="The runs' names.", autocompletion=run_names)] = None,
    stack: StackName = None,
    every: Annotated[bool, typer.Option("--all", help="Stop every run of the stack.")] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="Also delete these one-off runs. With --all, delete only your ended ones.")
    ] = False,
) -> None:
    """End runs and free their GPUs. Their files stay."""
    from trainyard.client.runs.actions import remove_runs, stop_runs

    if bool(runs) == every:
        raise TrainyardError("Name the runs to stop, or give --all, but not both.")
    print((remove_runs if remove else stop_runs)(chosen_target(stack), runs or []))
