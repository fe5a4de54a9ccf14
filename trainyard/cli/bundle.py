import sys
from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_stack, report


def bundle(
    stack: StackName = None,
    to: Annotated[Path | None, typer.Option(help="The file to write. Default: STACK.bundle.tar.")] = None,
    since: Annotated[Path | None, typer.Option(help="Leave out everything that this earlier bundle holds.")] = None,
    system: Annotated[
        list[str] | None, typer.Option(help="What the hosts run: debian-12 (the default), debian-13, or both.")
    ] = None,
    package: Annotated[
        list[str] | None, typer.Option(help="A Debian package to add. You can repeat this option.")
    ] = None,
    python: Annotated[str, typer.Option(help="Python's version on the machine that will run Pulumi.")] = (
        "{}.{}".format(*sys.version_info)
    ),
) -> None:
    """Write one archive with all that a stack needs, for a site that reaches no mirror."""
    from trainyard.client.bundle.pack import BundleRequest, pack

    loaded = chosen_stack(stack)
    order = BundleRequest(
        to or Path(f"{loaded.name}.bundle.tar"), since, system or ["debian-12"], package or [], python
    )
    print(pack(loaded, order, report))
