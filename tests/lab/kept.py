"""TRAINYARD_TEST_PROJECT names a project to use in place of a new one, to go on after a failure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.workspace import Workspace


@contextmanager
def kept_or_new(request: pytest.FixtureRequest) -> Iterator[Path]:
    """A kept project's lab is left running."""
    if kept := os.environ.get("TRAINYARD_TEST_PROJECT"):
        yield Path(kept)
        return
    folder = request.getfixturevalue("tmp_path_factory").mktemp("scenario")
    project = Workspace.installed_from(str(request.getfixturevalue("wheel")), folder)
    try:
        yield project.root
    finally:
        project.take_labs_down()
