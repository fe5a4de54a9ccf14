"""One lab for all modules. Each starts with no runs, so any can be run alone."""

import shutil
from collections.abc import Iterator

import pytest

from tests.lab import machine
from tests.lab.kept import kept_or_new
from tests.lab.runs.researcher import Researcher
from tests.workspace import CHECKOUT, UP, Workspace


@pytest.fixture(scope="package")
def platform(request: pytest.FixtureRequest) -> Iterator[Workspace]:
    with kept_or_new(request) as root:
        project = Workspace(root)
        project.declare("runs", digits=None)
        project.declare("volumes", scratch={"kind": "hostpath", "hosts": ["node2"], "path": "/srv/scratch"})
        project.run(*UP, "-s", "lab")
        project.declare("cluster", "mine", kubeconfig=str(machine.lab_of(project).folder / "access/kubeconfig"))
        project.run("pulumi", "stack", "select", "--create", "mine")
        yield project


@pytest.fixture(scope="module")
def me(platform: Workspace) -> Researcher:
    shutil.rmtree(platform.root / "code", ignore_errors=True)
    shutil.copytree(CHECKOUT / "tests/lab/scripts", platform.root / "code")
    platform.write("code/note", "first\n")
    researcher = Researcher(platform.root)
    researcher.start_over()
    researcher.up()
    return researcher
