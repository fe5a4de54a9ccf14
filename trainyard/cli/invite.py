from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import OneRun, StackName
from trainyard.errors import TrainyardError
from trainyard.spec.project import Project


def invite(
    site: Annotated[str, typer.Argument(help="One of the coordinator's `sites`.")],
    stack: StackName = None,
    run: OneRun = None,
    to: Annotated[Path | None, typer.Option(help="The file to write. Default: SITE.invitation in .trainyard.")] = None,
) -> None:
    """Write a site's invitation to a federation that this stack coordinates."""
    from trainyard.federation.inviting import issue, load_uninvited
    from trainyard.system.files import write_private

    project = Project.current()
    invitation = issue(load_uninvited(project, project.choose_stack(stack)), run, site)
    file = to or project.private / f"{site}.invitation"
    try:
        write_private(file, f"{invitation.text()}\n")
    except OSError as error:
        raise TrainyardError(f"Cannot write {file}: {error.strerror}.") from None
    print(f"Wrote {file}. Whoever has it can take part as {site}, so hand it over as you would a password.")
