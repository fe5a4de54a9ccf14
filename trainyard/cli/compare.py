import json
from typing import Annotated

import typer

from trainyard.cli.common import AsJson, StackName, chosen_target
from trainyard.cli.completion import run_names
from trainyard.common.errors import TrainyardError


def compare(
    runs: Annotated[
        list[str] | None,
        typer.Argument(help="Runs, sweeps, patterns or RUN@ATTEMPT. Default: all of yours.", autocompletion=run_names),
    ] = None,
    stack: StackName = None,
    lowest: Annotated[
        str | None, typer.Option(metavar="RESULT", help="Rank the runs by this result, lowest first.")
    ] = None,
    highest: Annotated[
        str | None, typer.Option(metavar="RESULT", help="Rank the runs by this result, highest first.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show runs' parameters and results, with the best first. For two, also show what differs."""
    from trainyard.client.observe import comparison
    from trainyard.client.observe.ranking import Goal, ranking_csv

    if (lowest and highest) or (as_csv and as_json):
        raise TrainyardError(f"Give {'--lowest or --highest' if lowest and highest else '--csv or --json'}, not both.")
    goal = Goal(key, bool(lowest)) if (key := lowest or highest) else None
    found = comparison.compare(chosen_target(stack), runs or [], goal, with_differences=not as_csv)
    print(ranking_csv(found.ranking) if as_csv else json.dumps(found.as_data(), indent=2) if as_json else found)
