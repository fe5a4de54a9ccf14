from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import RunName, StackName, chosen_target
from trainyard.cli.data import Host, Overwrite


def get(
    run: RunName,
    path: Annotated[str, typer.Argument(help="Only this file or folder, such as outputs/final.")] = ".",
    to: Annotated[Path | None, typer.Option(help="The folder to put it in. Default: RUN-ATTEMPT.")] = None,
    stack: StackName = None,
    attempt: Annotated[int | None, typer.Option(min=1, help="The attempt's number. Default: the latest.")] = None,
    host: Host = None,
    overwrite: Overwrite = False,
) -> None:
    """Copy what a run wrote in its working folder and in $TRAINYARD_OUTPUT to this machine."""
    from trainyard.client.volumes.run_files import get_files

    print(get_files(chosen_target(stack), run, path, to, attempt, host, overwrite))
