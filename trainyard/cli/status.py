import json
import shutil
import sys
from typing import Annotated

import typer

from trainyard.cli.common import AsJson, StackName, chosen_target
from trainyard.cli.completion import run_names

_CLEAR_SCREEN = "\x1b[H\x1b[J"
_SIZE_IN_A_PIPE = 120, 50


def status(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Show only these runs, with all their details.", autocompletion=run_names)
    ] = None,
    stack: StackName = None,
    as_json: AsJson = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Print the status again whenever it changes.")] = False,
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Show this person's runs, or with `all` everybody's.")
    ] = None,
    state: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Only runs in this state.")] = None,
    in_full: Annotated[
        bool, typer.Option("--all", help="Show everything, even if it does not fit the screen.")
    ] = False,
) -> None:
    """Show the hosts, their free GPUs, and the runs."""
    from trainyard.client.observe.screen import screen_text
    from trainyard.client.observe.status import Choice, StackStatus, collect_status, watch_status

    def describe(facts: StackStatus) -> str:
        if as_json:
            return json.dumps(facts.as_data(), indent=None if watch else 2)
        return screen_text(facts, None if in_full or runs else shutil.get_terminal_size(_SIZE_IN_A_PIPE))

    choice = Choice.of(runs or [], person or [], state or [])
    if not watch:
        return print(describe(collect_status(chosen_target(stack), choice)))
    for current in watch_status(chosen_target(stack), describe, choice):
        print(
            _CLEAR_SCREEN if sys.stdout.isatty() else "", current, sep="", end="\n" if as_json else "\n\n", flush=True
        )
    return None
