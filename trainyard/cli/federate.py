from typing import Annotated

import typer

from trainyard.cli.common import OneRun, StackName, report
from trainyard.spec.project import Project


def federate(
    stack: StackName = None,
    run: OneRun = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before each stack's update.")] = False,
) -> None:
    """Bring up a federation whose sites are all stacks of this project, each named after its site."""
    from trainyard.client.federation.federate import bring_up_federation

    project = Project.current()
    bring_up_federation(project, project.choose_stack(stack), run, yes, report)
