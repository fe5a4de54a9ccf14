from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_target, report

_SHAPE, _HERE, _INSTEAD = "The machine (default: as at its last start)", "This computer", "Instead of starting it"


def dev(
    name: Annotated[str, typer.Argument(help="The machine's name. `ssh NAME` then reaches it.")] = "dev",
    gpus: Annotated[
        int | None, typer.Option(help="The number of GPUs. A new machine has none.", rich_help_panel=_SHAPE)
    ] = None,
    image: Annotated[str | None, typer.Option(help="As for `trainyard run`.", rich_help_panel=_SHAPE)] = None,
    requirements: Annotated[str | None, typer.Option(help="As for `trainyard run`.", rich_help_panel=_SHAPE)] = None,
    cpu: Annotated[str | None, typer.Option(help="Cores to reserve.", rich_help_panel=_SHAPE)] = None,
    memory: Annotated[str | None, typer.Option(help="Memory, such as 16Gi.", rich_help_panel=_SHAPE)] = None,
    volume: Annotated[
        list[str] | None,
        typer.Option(help="Mount a volume, as NAME:PATH. Shared volumes are always mounted.", rich_help_panel=_SHAPE),
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(help="Set an environment variable, as NAME=VALUE.", rich_help_panel=_SHAPE)
    ] = None,
    home: Annotated[str | None, typer.Option(help="The volume for your home folder.", rich_help_panel=_SHAPE)] = None,
    idle: Annotated[
        str | None,
        typer.Option(
            help="Stop the machine after this long with no activity. A new one has 1h.", rich_help_panel=_SHAPE
        ),
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Copy the folder once, and return.", rich_help_panel=_HERE)
    ] = False,
    no_sync: Annotated[
        bool, typer.Option("--no-sync", help="Do not copy this folder to the machine.", rich_help_panel=_HERE)
    ] = False,
    to: Annotated[
        str | None,
        typer.Option(help="The folder's name on the machine. Default: its name here.", rich_help_panel=_HERE),
    ] = None,
    port: Annotated[int | None, typer.Option(help="JupyterLab's local port.", rich_help_panel=_HERE)] = None,
    stop: Annotated[
        bool,
        typer.Option("--stop", help="Stop the machine and free its GPUs. Its files stay.", rich_help_panel=_INSTEAD),
    ] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="Stop the machine, and forget its options.", rich_help_panel=_INSTEAD)
    ] = False,
    prepare: Annotated[
        bool,
        typer.Option(
            "--prepare",
            help="Push the dev tools' images, so that nobody else has to build them.",
            rich_help_panel=_INSTEAD,
        ),
    ] = False,
    stack: StackName = None,
) -> None:
    """Work on a machine with GPUs, by SSH, an editor or JupyterLab."""
    from trainyard.client.dev.machine import DevMachine
    from trainyard.client.dev.options import given_options, require_one_action
    from trainyard.client.dev.tools import prepare_tools
    from trainyard.client.dev.work import folder_to_sync, work_on
    from trainyard.client.observe.why import explain

    plain = {"gpus": gpus, "image": image, "requirements": requirements, "cpu": cpu, "memory": memory}
    options = given_options(plain | {"home": home, "idle": idle}, volume or [], env or [])
    require_one_action({"--stop": stop, "--remove": remove, "--prepare": prepare}, options)
    target = chosen_target(stack)
    machine = DevMachine(target, name, report, lambda run: explain(target, run).message)
    if stop or remove:
        print(machine.remove() if remove else machine.stop())
    elif prepare:
        print(prepare_tools(machine.target, report))
    else:
        work_on(machine, options, folder_to_sync(no_sync, to), port, detach)
