from typing import Annotated, Literal

import typer

from trainyard.cli.common import AsJson, StackName, chosen_target
from trainyard.cli.completion import run_names
from trainyard.common.errors import TrainyardError


def usage(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Only these runs or patterns.", autocompletion=run_names)
    ] = None,
    stack: StackName = None,
    by: Annotated[
        Literal["team", "person", "run"] | None,
        typer.Option(help="What to group by. Default: person, or run if you name runs."),
    ] = None,
    since: Annotated[
        str, typer.Option(metavar="TIME", help="The start: a date, a date and time, an age such as 7d, or `all`.")
    ] = "30d",
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The end, which is not itself counted. Default: now.")
    ] = None,
    team: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this team or namespace.")] = None,
    person: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this person's runs.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show GPU-hours by team, person or run, and how much of the time was training."""
    from trainyard.client.observe import usage_report

    if as_csv and as_json:
        raise TrainyardError("Give --csv or --json, not both.")
    choice = usage_report.Choice.of(since, until, by, team or [], person or [], runs or [])
    report = usage_report.report(chosen_target(stack), choice)
    print(report.as_csv() if as_csv else report.as_json() if as_json else report)
