import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from trainyard.cli.attaching import follow_to_the_end, goes_on_text
from trainyard.cli.common import StackName, chosen_target, report
from trainyard.cli.completion import run_names


class RunCommand(TyperCommand):
    """Leaves all that follows the command's first word to the command, as `srun` does, and is brief about a mistake."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = False
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            report(error.format_message())
            raise typer.Exit(2) from None


def _option(*names: str, takes: str, does: str) -> Any:
    return typer.Option(*names, metavar=takes, help=does, show_default=False)


def run(
    command: Annotated[
        list[str] | None, typer.Argument(help="A command, a notebook, or one string for bash.", show_default=False)
    ] = None,
    nodes: Annotated[int | None, _option(takes="N", does="The number of pods that train. Default: 1.")] = None,
    gpus: Annotated[int | None, _option(takes="N", does="GPUs for each pod. Default: 0.")] = None,
    cpu: Annotated[str | None, _option(takes="CORES", does="Cores for each pod.")] = None,
    memory: Annotated[str | None, _option(takes="SIZE", does="Memory for each pod, as in 16Gi.")] = None,
    image: Annotated[str | None, _option(takes="NAME", does="The image. Default: the framework's own.")] = None,
    framework: Annotated[str | None, _option(takes="NAME", does="The script's framework. Default: pytorch.")] = None,
    requirements: Annotated[
        str | None,
        _option(
            "--requirements", "-r", takes="FILE", does="Packages to install, or `none`. Default: this folder's file."
        ),
    ] = None,
    ship: Annotated[list[str] | None, _option(takes="PATH", does="Send this file although it is ignored.")] = None,
    env: Annotated[
        list[str] | None, _option("--env", "-e", takes="NAME=VALUE", does="Set an environment variable.")
    ] = None,
    secret: Annotated[
        list[str] | None, _option(takes="NAME", does="Pass a variable of your shell as a secret.")
    ] = None,
    volume: Annotated[list[str] | None, _option("--volume", "-v", takes="NAME:PATH", does="Mount a volume.")] = None,
    setting: Annotated[
        list[str] | None, _option("--set", takes="KEY=VALUE", does="Set any other key of a run.")
    ] = None,
    name: Annotated[
        str | None, _option(takes="TEXT", does="The run's name. Default: the script's, with a random suffix.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="RUN", help="Copy the settings of this earlier run.", autocompletion=run_names)
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Print the run's name, and return.")] = False,
    save: Annotated[bool, typer.Option("--save", help="Also add the run to the stack file.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="If a run with this name is training, end it.")] = False,
    kubeconfig: Annotated[
        Path | None, _option("--kubeconfig", "--access", takes="FILE", does="A kubeconfig or an access file.")
    ] = None,
    stack: StackName = None,
) -> None:
    """Run a command on the cluster, with this folder's files. Show its log, and exit with its status."""
    from trainyard.client.runs.request import Request
    from trainyard.client.runs.starting import start_run
    from trainyard.client.runs.target import Target

    if kubeconfig:
        os.environ["KUBECONFIG"] = str(kubeconfig)
    target = Target.without_project() if kubeconfig and not stack else chosen_target(stack)
    sizes = {"nodes": nodes, "gpus": gpus, "cpu": cpu, "memory": memory}
    given = sizes | {"image": image, "framework": framework, "requirements": requirements, "ship": ship or None}
    keys = {key: value for key, value in given.items() if value is not None}
    request = Request(command or (), name, like, keys, env or (), secret or (), volume or (), setting or (), replace)
    if (live := start_run(target, request, save, report)) is None:
        return None
    if detach:
        print(live["metadata"]["name"])
        return report(goes_on_text(target, live["metadata"]["name"]))
    report(f"Started attempt {live['spec']['attempt']} of {live['metadata']['name']}.")
    raise typer.Exit(follow_to_the_end(target, live, stops_if_stuck=True))
