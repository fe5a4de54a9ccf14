from typing import Annotated

import typer

from trainyard.cli.attaching import follow_to_the_end
from trainyard.cli.common import RunName, StackName, chosen_target, report


def rerun(
    run: RunName,
    stack: StackName = None,
    resume: Annotated[bool, typer.Option("--resume", help="Start with the files of the last attempt.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Show the run's log, and exit with its status.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="If the run is training, end that attempt.")] = False,
) -> None:
    """Start a new attempt of a run, with its code as it is now."""
    from trainyard.client.runs.actions import rerun_run, rerun_text

    live = rerun_run(target := chosen_target(stack), run, resume, report, replace)
    if not follow:
        return print(rerun_text(target, live, with_hint=True))
    report(rerun_text(target, live, with_hint=False))
    raise typer.Exit(follow_to_the_end(target, live, stops_if_stuck=False))
