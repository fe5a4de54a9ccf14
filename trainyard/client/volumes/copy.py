"""`data put` and `data get`, with their progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich import filesize
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from trainyard.client.runs.target import Target
from trainyard.client.volumes.data import agent
from trainyard.common.errors import TrainyardError
from trainyard.pod.volumes.transfer import Link, receive, send


def put(target: Target, local: Path, place: str, host: str | None, overwrite: bool) -> str:
    """Copies a local file or folder to VOLUME:PATH, and returns a summary."""
    if not local.exists():
        raise TrainyardError(f"There is no {local}.")
    with agent(target, place, host, verb="put") as link, with_bar(link) as shown:
        return counts_text(send(local, shown, overwrite))


def get(target: Target, place: str, local: Path, host: str | None, overwrite: bool) -> str:
    """Copies VOLUME:PATH into a local folder, and returns a summary."""
    if local.is_file():
        raise TrainyardError(f"{local} is a file. Name the folder to put things in.")
    with agent(target, place, host, verb="get", overwrite=overwrite) as link, with_bar(link) as shown:
        return counts_text(receive(local, shown))


@contextmanager
def with_bar(link: Link) -> Iterator[Link]:
    """Yields a copy of the link that shows a progress bar on stderr."""
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=None)
        yield replace(
            link, advance=lambda count: bar.advance(task, count), expect=lambda total: bar.update(task, total=total)
        )


def counts_text(counts: dict[str, Any]) -> str:
    """Formats the counts that a transfer returns."""
    files = "1 file, checked" if counts["files"] == 1 else f"{counts['files']} files, each checked"
    present = f" {counts['present']} {'was' if counts['present'] == 1 else 'were'} there already."
    return f"{files} by SHA-256.{present * bool(counts['present'])} Copied {filesize.decimal(counts['bytes'])}."
