"""Each module or folder is one scenario: its tests share a project and a lab, and run in order."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.lab.metal import site  # noqa: F401 (a fixture)
from tests.lab.shared_cluster import admin  # noqa: F401 (a fixture)
from tests.lab.training import trainer  # noqa: F401 (a fixture)
from tests.workspace import Workspace, build_wheel


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--first", type=int, help="Run only so many of a scenario's tests.")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    items[:] = items[: config.getoption("first", None)]
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.timeout(3000))  # a first test builds all that the cache lacks
            item.add_marker(pytest.mark.skipif(os.geteuid() != 0, reason="the lab needs root"))


@pytest.fixture(scope="session")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def source(wheel: Path) -> str:
    return str(wheel)


@pytest.fixture(scope="module")
def project(source: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Workspace]:
    workspace = Workspace.installed_from(source, tmp_path_factory.mktemp("scenario"))
    yield workspace
    workspace.take_labs_down()
