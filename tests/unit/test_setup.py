from pathlib import Path

import pytest

from trainyard.errors import TrainyardError
from trainyard.spec.project import Project
from trainyard.workspace.setup import set_up


def test_on_a_mac_the_users_own_tools_are_used(root: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setenv("PATH", str(root))
    (programs := root / ".venv/bin").mkdir(parents=True)
    (programs / "activate").touch()
    (root / "kubectl").touch(0o755)
    with pytest.raises(TrainyardError, match="Install pulumi, such as"):
        set_up(Project(root), print)
    (root / "pulumi").touch(0o755)
    set_up(Project(root), print)
    assert sorted(file.name for file in programs.iterdir()) == ["activate", "trainyard-settings"]
