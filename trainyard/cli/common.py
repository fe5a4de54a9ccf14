"""Arguments that several verbs take."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trainyard.cli.completion import run_names, stack_names
from trainyard.spec.loading.stack import Stack, load_without_invitations
from trainyard.spec.project import Project

if TYPE_CHECKING:
    from trainyard.client.runs.target import Target

StackFile = Annotated[Path | None, typer.Argument(help="A stack file. Default: the file of --stack.")]
StackName = Annotated[
    str | None,
    typer.Option(
        "--stack",
        "-s",
        help="The stack. Default: $PULUMI_STACK, or the project's only stack.",
        autocompletion=stack_names,
    ),
]
RunName = Annotated[str, typer.Argument(help="The run's name in the stack file.", autocompletion=run_names)]
OneRun = Annotated[str | None, typer.Option(help="The federated run, if the stack has several.")]
InvitationFile = Annotated[str, typer.Argument(help="The file that `trainyard invite` wrote.")]
Rank = Annotated[int | None, typer.Option(help="The pod's node rank. Default: the first pod, or the launcher.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def chosen_target(stack: str | None) -> "Target":
    from trainyard.client.runs.target import Target  # brings in the Kubernetes client, which `check` does without

    return Target.chosen(stack)


def chosen_stack(name: str | None) -> Stack:
    """All is checked but a federation's secrets, which only a submission needs."""
    project = Project.current()
    return load_without_invitations(project, project.choose_stack(name))


def chosen_file(file: Path | None, stack: str | None) -> Path:
    if file and stack:
        raise typer.BadParameter("Give a file or --stack, and not both.")
    return file or Path(os.path.relpath((project := Project.current()).stack_file(project.choose_stack(stack))))


def report(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
