from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import InvitationFile


def join(
    invitation: InvitationFile,
    command: Annotated[
        list[str], typer.Argument(help="The training command, after `--`. It can import trainyard_federation.")
    ],
    mapping: Annotated[Path | None, typer.Option(help="A YAML file with the same keys as a run's `mapping`.")] = None,
    metrics: Annotated[
        str | None, typer.Option(help="The only metrics that may leave this site, separated by commas.")
    ] = None,
    address: Annotated[
        str | None, typer.Option(help="The coordinator's address. Default: the one in the invitation.")
    ] = None,
    patience: Annotated[str, typer.Option(help="How long to wait for a coordinator that does not answer.")] = "1h",
) -> None:
    """Take part in a federation from this machine, with no cluster and no project."""
    from trainyard.client.federation.invite import read_invitation
    from trainyard.client.federation.join import join_settings, run_participant

    allowed = None if metrics is None else metrics.replace(",", " ").split()
    settings = join_settings(mapping, {"metrics": allowed, "address": address, "patience": patience})
    raise typer.Exit(run_participant(read_invitation(invitation), settings, command))
