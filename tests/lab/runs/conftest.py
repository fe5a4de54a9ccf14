"""One lab for all modules. Each starts with no runs, so any can be run alone."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.lab import machine
from tests.lab.runs.researcher import Researcher
from tests.workspace import CHECKOUT, UP, Workspace


@pytest.fixture(scope="package")
def platform(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Workspace]:
    """TRAINYARD_TEST_PROJECT names a project to use in place of a new one. Its lab is left running."""
    kept = os.environ.get("TRAINYARD_TEST_PROJECT")
    if kept:
        project = Workspace(Path(kept))
    else:
        project = Workspace.installed_from(str(request.getfixturevalue("wheel")), tmp_path_factory.mktemp("runs"))
    try:
        project.declare("runs", digits=None)
        project.declare("volumes", scratch={"kind": "hostpath", "hosts": ["node2"], "path": "/srv/scratch"})
        project.run(*UP, "-s", "lab")
        project.declare("cluster", "mine", kubeconfig=str(machine.lab_of(project).folder / "access/kubeconfig"))
        project.run("pulumi", "stack", "select", "--create", "mine")
        yield project
    finally:
        if not kept:
            project.run("trainyard", "lab", "down", "-s", "lab")


@pytest.fixture(scope="module")
def me(platform: Workspace) -> Researcher:
    shutil.rmtree(platform.root / "code", ignore_errors=True)
    shutil.copytree(CHECKOUT / "tests/lab/scripts", platform.root / "code")
    platform.write("code/note", "first\n")
    researcher = Researcher(platform.root)
    researcher.start_over()
    researcher.up()
    return researcher
