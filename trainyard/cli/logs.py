from typing import Annotated

import typer

from trainyard.cli.common import RunName, StackName, chosen_target


def logs(
    run: RunName,
    stack: StackName = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines until the run ends.")] = False,
    rank: Annotated[int | None, typer.Option(help="Show only the pod with this node rank.")] = None,
    attempt: Annotated[int | None, typer.Option(help="The attempt's number. Default: the latest.")] = None,
) -> None:
    """Print a run's log, with all pods merged and labelled."""
    from trainyard.client.observe.logs import log_lines

    for line in log_lines(chosen_target(stack), run, follow, rank, attempt):
        print(line, flush=follow)
