import json
import sys
from typing import Annotated

import typer

from trainyard.cli.common import AsJson, StackName, chosen_target

_CLEAR_SCREEN = "\x1b[H\x1b[J"


def status(
    stack: StackName = None,
    as_json: AsJson = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Show it again whenever it changes.")] = False,
) -> None:
    """Show the hosts, their free GPUs, and the runs."""
    from trainyard.client.observe.status import StackStatus, collect_status, text, watch_status

    def describe(facts: StackStatus) -> str:
        return json.dumps(facts.as_data(), indent=None if watch else 2) if as_json else text(facts)

    if not watch:
        return print(describe(collect_status(chosen_target(stack))))
    for current in watch_status(chosen_target(stack), describe):
        print(
            _CLEAR_SCREEN if sys.stdout.isatty() else "", current, sep="", end="\n" if as_json else "\n\n", flush=True
        )
    return None
