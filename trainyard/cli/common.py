"""Arguments that several verbs take."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trainyard.spec.project import Project
from trainyard.spec.stack import Stack, load_named

StackFile = Annotated[Path, typer.Argument(help="A stack file, such as stacks/Pulumi.lab.yaml.")]
StackName = Annotated[
    str | None, typer.Option("--stack", "-s", help="The stack. Default: PULUMI_STACK, or the only one there is.")
]
RunName = Annotated[str, typer.Argument(help="The run's name in the stack file.")]


def chosen_stack(name: str | None) -> Stack:
    project = Project.current()
    return load_named(project, project.choose_stack(name))


def report(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
