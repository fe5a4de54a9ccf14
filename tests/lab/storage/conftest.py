"""One lab for all modules. Each starts with the usual volumes and no runs, so any can be run alone."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.lab.storage.store import HOSTS, OUTSIDER, Store


@pytest.fixture(scope="package")
def built(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Store]:
    """TRAINYARD_TEST_PROJECT names a project to use in place of a new one. Its lab is left running."""
    kept = os.environ.get("TRAINYARD_TEST_PROJECT")
    if kept:
        store = Store(Path(kept))
    else:
        store = Store.installed_from(str(request.getfixturevalue("wheel")), tmp_path_factory.mktemp("storage"))
    try:
        if not (store.root / "key").exists():
            store.stack_file("site").write_text("")
            store.deliver(**{machine: {} for machine in (*HOSTS.values(), OUTSIDER)})
            store.hosts(**{name: store.at(machine) for name, machine in HOSTS.items()})
            store.hosts(head=store.at(HOSTS["head"], roles=["control", "worker"]))
        yield store
    finally:
        if not kept:
            store.run("trainyard", "lab", "down", "-s", "lab")


@pytest.fixture(scope="module")
def store(built: Store) -> Store:
    built.start_over()
    built.up()
    return built
