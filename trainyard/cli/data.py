import json
from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import AsJson, StackName, chosen_target

app = typer.Typer(help="Move files to and from volumes of any kind.", no_args_is_help=True)

Place = Annotated[str, typer.Argument(metavar="VOLUME:PATH", help="A path on a volume, as VOLUME:PATH.")]
Host = Annotated[str | None, typer.Option(help="The host whose folder to use, if the volume is a host path.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that have other contents.")]


@app.command()
def put(
    local: Annotated[Path, typer.Argument(help="The file to copy, or a folder whose contents are copied.")],
    place: Place,
    stack: StackName = None,
    host: Host = None,
    overwrite: Overwrite = False,
) -> None:
    """Copy into a folder of a volume. After an interruption, the same command goes on from there."""
    from trainyard.client.volumes import copy

    print(copy.put(chosen_target(stack), local, place, host, overwrite))


@app.command()
def get(
    place: Place,
    local: Annotated[Path, typer.Argument(help="The folder to put it in.")],
    stack: StackName = None,
    host: Host = None,
    overwrite: Overwrite = False,
) -> None:
    """Copy a file, or a folder's contents, from a volume. After an interruption, the same command goes on."""
    from trainyard.client.volumes import copy

    print(copy.get(chosen_target(stack), place, local, host, overwrite))


@app.command("ls")
def list_files(
    place: Place,
    stack: StackName = None,
    host: Host = None,
    recursive: Annotated[
        bool, typer.Option("--recursive", "-r", help="Also list everything in its subfolders.")
    ] = False,
    checksums: Annotated[
        bool, typer.Option("--checksums", help="Show each file's SHA-256 in place of its size.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List a folder of a volume."""
    from trainyard.client.volumes.data import agent

    with agent(chosen_target(stack), place, host, verb="ls", recursive=recursive, checksums=checksums) as link:
        entries = list(iter(link.receive_message, {}))
    if as_json:
        return print(json.dumps(entries, indent=2))
    for each in entries:
        name = each["name"] if each["name"].isprintable() else ascii(each["name"])
        if each["sha256"] or not checksums:
            print(each["sha256"] or f"{'' if each['size'] is None else each['size']:>14}", name, sep="  ")
    return None


@app.command("rm")
def remove(
    place: Place,
    stack: StackName = None,
    host: Host = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
) -> None:
    """Delete a file or a folder of a volume permanently. VOLUME:/ deletes everything on the volume."""
    from trainyard.client.volumes.data import agent

    if not place.partition(":")[2]:  # as a script's empty variable would leave it
        raise typer.BadParameter("Name what to delete, as VOLUME:PATH, or VOLUME:/ for everything.")
    if not yes:
        typer.confirm(f"Delete {place} for good?", abort=True)
    with agent(chosen_target(stack), place, host, verb="rm") as link:
        link.receive_message()
    print(f"Deleted {place}.")
