import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument(help="Where the project goes.")]) -> None:
    """Make a project: the entry files, and the lab's stack file."""
    from trainyard.workspace.scaffold import scaffold

    scaffold(folder)
    print(f"Made a project in {folder}. Next, as root:\n  cd {shlex.quote(str(folder))} && scripts/demo")
