"""One lab for all modules. Each starts with the usual volumes and no runs, so any can be run alone."""

from collections.abc import Iterator

import pytest

from tests.lab.kept import kept_or_new
from tests.lab.storage.store import HOSTS, OUTSIDER, Store


@pytest.fixture(scope="package")
def built(request: pytest.FixtureRequest) -> Iterator[Store]:
    with kept_or_new(request) as root:
        store = Store(root)
        if not (store.root / "key").exists():
            store.stack_file("site").write_text("")
            store.deliver(**{machine: {} for machine in (*HOSTS.values(), OUTSIDER)})
            store.hosts(**{name: store.at(machine) for name, machine in HOSTS.items()})
            store.hosts(head=store.at(HOSTS["head"], roles=["control", "worker"]))
        yield store


@pytest.fixture(scope="module")
def store(built: Store) -> Store:
    built.start_over()
    built.up()
    return built
