from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_target, report


def tensorboard(
    runs: Annotated[list[str], typer.Argument(help="The runs to show side by side.")],
    stack: StackName = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on this machine.")] = 6006,
    image: Annotated[
        str | None, typer.Option(help="An image that has TensorBoard. Default: the first run's image.")
    ] = None,
) -> None:
    """Show TensorBoard on the runs' output folders, while they train or afterwards."""
    from trainyard.client.observe.tensorboard import serve_tensorboard

    raise typer.Exit(serve_tensorboard(chosen_target(stack), runs, port, image, report))
