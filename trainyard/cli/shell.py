from typing import Annotated

import typer

from trainyard.cli.common import Rank, RunName, StackName, chosen_target


def shell(
    run: RunName,
    command: Annotated[
        list[str] | None, typer.Argument(help="A command to run in place of a shell. Write it after `--`.")
    ] = None,
    stack: StackName = None,
    rank: Rank = None,
) -> None:
    """Open a shell in one of a run's pods."""
    from trainyard.client.runs.exec import open_shell

    raise typer.Exit(open_shell(chosen_target(stack), run, rank, command or []))
