from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import OneRun, StackName, chosen_stack


def invite(
    site: Annotated[str, typer.Argument(help="One of the coordinator's `sites`.")],
    stack: StackName = None,
    run: OneRun = None,
    to: Annotated[Path | None, typer.Option(help="The file to write. Default: SITE.invitation in .trainyard.")] = None,
) -> None:
    """Write a site's invitation to a federation that this stack coordinates."""
    from trainyard.client.federation.invite import issue
    from trainyard.client.system.files import write_private

    invitation = issue(loaded := chosen_stack(stack), run, site)
    file = to or loaded.project.private / f"{site}.invitation"
    write_private(file, f"{invitation.text()}\n")
    print(f"Wrote {file}. Whoever has it can take part as {site}, so hand it over as you would a password.")
