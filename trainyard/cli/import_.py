from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import report


def import_manifest(
    manifest: Annotated[
        Path, typer.Argument(help="YAML or JSON with Kubeflow v1 jobs or batch Jobs. `-` reads stdin.")
    ],
) -> None:
    """Print a stack file that holds existing jobs as runs."""
    from trainyard.client.runs.importing.stack_file import import_manifests

    text, notes = import_manifests(Path("/dev/stdin") if str(manifest) == "-" else manifest)
    for note in notes:
        report(note)
    print(text, end="")
