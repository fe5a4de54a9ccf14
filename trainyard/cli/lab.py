from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_stack, report
from trainyard.spec.project import Project

app = typer.Typer(
    help="Start and remove test hosts on this machine, with simulated GPUs. This needs root.", no_args_is_help=True
)


@app.command()
def up(stack: StackName = None) -> None:
    """Start the stack's hosts, blank the first time. `pulumi up` does this too."""
    from trainyard.client.lab.commands import start_lab
    from trainyard.client.lab.record import require_root

    require_root()
    print(start_lab(chosen_stack(stack), report))


@app.command()
def down(
    stack: StackName = None,
    every: Annotated[bool, typer.Option("--all", help="Remove every lab on this machine, of any project.")] = False,
) -> None:
    """Remove the lab and its disks. This deletes all data on its volumes."""
    from trainyard.client.lab.commands import remove_labs
    from trainyard.client.lab.record import Lab, require_root

    require_root()
    labs = Lab.all() if every else [Lab.of(project := Project.current(), project.choose_stack(stack))]
    print(remove_labs(labs, report))
