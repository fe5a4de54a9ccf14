from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_target


def map_runs(
    runs: Annotated[list[str] | None, typer.Argument(help="The runs to show. Default: all runs of the stack.")] = None,
    stack: StackName = None,
    html: Annotated[Path | None, typer.Option(help="Write a web page with the metrics' curves to this file.")] = None,
) -> None:
    """Show which rank is on which host, with which GPUs and volumes."""
    from trainyard.client.observe.layout import layout_of, layout_text
    from trainyard.client.observe.page import write_page

    target = chosen_target(stack)
    layout = layout_of(target, runs or [])
    if html:
        write_page(target, layout, html)
    print(f"Wrote {html}" if html else layout_text(layout))
