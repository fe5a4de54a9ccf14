import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import report


def init(
    folder: Annotated[Path, typer.Argument(help="Where the project goes.")],
    hosts: Annotated[
        list[str] | None,
        typer.Option("--host", help="A name, an address or a range. Repeat it. The first is the control host."),
    ] = None,
    inventory: Annotated[
        Path | None, typer.Option("--from-inventory", help="Take the hosts from an inventory of Kubespray or DeepOps.")
    ] = None,
    access: Annotated[
        Path | None, typer.Option(help="A file from `trainyard access grant`. The project holds only runs.")
    ] = None,
    stack: Annotated[str, typer.Option("--stack", "-s", help="The name of the hosts' stack.")] = "prod",
    user: Annotated[str | None, typer.Option(help="The SSH user: root, or a user with sudo.")] = None,
    key: Annotated[str | None, typer.Option(help="The file of the private SSH key.")] = None,
    port: Annotated[int | None, typer.Option(help="The SSH port.")] = None,
    jump: Annotated[str | None, typer.Option(help="An SSH jump host, as USER@HOST.")] = None,
    jump_key: Annotated[str | None, typer.Option(help="The jump host's private key, if it has its own.")] = None,
    endpoint: Annotated[str | None, typer.Option(help="A free address for several control hosts to share.")] = None,
    probe: Annotated[bool, typer.Option(help="Ask each host for its name, GPUs and network.")] = True,
) -> None:
    """Make a project for your hosts, or for the lab if you give none. In a terminal, it asks for the hosts."""
    from trainyard.client.project.init.draft import from_addresses
    from trainyard.client.project.init.inventory import from_inventory
    from trainyard.client.project.init.project import make_project
    from trainyard.client.project.scaffold import require_empty, scaffold

    if sum(map(bool, (hosts, inventory, access))) > 1:
        raise typer.BadParameter("Give only one of --host, --from-inventory and --access.")
    if access:
        return _for_member(folder, access)
    require_empty(folder)
    if not (hosts or inventory) and sys.stdin.isatty() and sys.stdout.isatty():
        hosts = _asked(
            "Names or addresses of your hosts, the control host first (none for a lab on this machine)"
        ).split()
        user = user or (_asked("SSH user (none for what ssh would use)") if hosts else None)
        key = key or (_asked("SSH key file (none for what ssh would use)") if hosts else None)
    there = f"cd {shlex.quote(str(folder))}"
    if not (hosts or inventory):
        scaffold(folder)
        return print(f"Made a project in {folder}. Next, as root:\n  {there} && scripts/demo")

    draft = from_inventory(inventory) if inventory else from_addresses(hosts or [])
    draft.cluster |= {"endpoint": endpoint} if endpoint else {}
    ssh = {"user": user, "key": key, "port": port, "jump": jump, "jump_key": jump_key}
    file = make_project(folder, stack, draft, ssh, probe)
    for note in draft.notes:
        report(note)
    steps = (f"{there} && scripts/setup && . .venv/bin/activate", "trainyard doctor", f"pulumi stack init {stack}")
    return print(f"Made a project in {folder}. Read {file}, and then:", *steps, "pulumi up", sep="\n  ")


def _for_member(folder: Path, access: Path) -> None:
    from trainyard.client.project.member_project import make_member_project

    stack, is_new = make_member_project(folder, access)
    steps = (f"cd {shlex.quote(str(folder))} && scripts/setup && . .venv/bin/activate", f"pulumi stack init {stack}")
    if is_new:
        print(f"Made a project in {folder}. Next:", *steps, "pulumi up", sep="\n  ")
    else:
        print(f"The project in {folder} has the new credentials.")


def _asked(question: str) -> str:
    return str(typer.prompt(question, default="", show_default=False)).strip()
