import textwrap
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.workspace import CHECKOUT
from trainyard.spec.code import code_digest, files_to_ship, snapshot
from trainyard.spec.stack import Stack, load_stack

MANIFESTS = sorted((CHECKOUT.parent / "shared/manifests").glob("*.yaml"))
"""Public job files, which lie beside the checkout."""

Load = Callable[[str], Stack]

HOSTS = """
trainyard:hosts:
  head: {address: 192.0.2.1, roles: [control]}
  gpu1: {address: 192.0.2.2, gpus: 8}
  gpu2: {address: 192.0.2.3, gpus: 8}
trainyard:volumes:
  data: {kind: moosefs, master: head}
"""


@pytest.fixture
def root(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty project, as the current folder."""
    (tmp_path / "Pulumi.yaml").write_text("name: trainyard\n")
    (tmp_path / "stacks").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def load(root: Path) -> Load:
    """Reads what stands under `config:`."""

    def loaded(config: str) -> Stack:
        for cached in (files_to_ship, code_digest, snapshot):
            cached.cache_clear()
        file = root / "stacks/Pulumi.test.yaml"
        file.write_text("config:\n" + textwrap.indent(textwrap.dedent(config).strip("\n"), "  ") + "\n")
        return load_stack(file)

    return loaded
