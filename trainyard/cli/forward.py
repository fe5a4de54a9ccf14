from typing import Annotated

import typer

from trainyard.cli.common import Rank, RunName, StackName, chosen_target


def forward(
    run: RunName,
    ports: Annotated[list[str] | None, typer.Argument(help="PORT or LOCAL:PORT. Default: the run's `ports`.")] = None,
    stack: StackName = None,
    rank: Rank = None,
) -> None:
    """Bring ports of a run's pod to this machine, for a notebook or a debugger."""
    from trainyard.client.runs.exec import forward_ports

    raise typer.Exit(forward_ports(chosen_target(stack), run, rank, ports or []))
