from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import InvitationFile


def join(
    invitation: InvitationFile,
    command: Annotated[list[str], typer.Argument(help="After `--`: what trains. It can import trainyard_federation.")],
    mapping: Annotated[Path | None, typer.Option(help="A YAML file with what a run has under `mapping`.")] = None,
    metrics: Annotated[str | None, typer.Option(help="The only ones that may leave, with commas between.")] = None,
    address: Annotated[str | None, typer.Option(help="The coordinator's, if not the one in the invitation.")] = None,
    patience: Annotated[str, typer.Option(help="How long the coordinator may be away.")] = "1h",
) -> None:
    """Take part in a federation from this machine, with no cluster and no project."""
    from trainyard.client.federation.invite import read_invitation
    from trainyard.client.federation.join import join_settings, run_participant

    allowed = None if metrics is None else metrics.replace(",", " ").split()
    settings = join_settings(mapping, {"metrics": allowed, "address": address, "patience": patience})
    raise typer.Exit(run_participant(read_invitation(invitation), settings, command))
