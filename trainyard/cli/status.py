import json
from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_stack


def status(
    stack: StackName = None, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show the hosts, their free GPUs, and the runs."""
    from trainyard.observe.status import gather, text

    facts = gather(chosen_stack(stack))
    print(json.dumps(facts.as_data(), indent=2) if as_json else text(facts))
