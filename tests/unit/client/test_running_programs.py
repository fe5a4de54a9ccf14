import threading
from pathlib import Path

import psutil
import pytest

from tests.workspace import eventually
from trainyard.client.system import commands
from trainyard.client.system.commands import CommandError, run


def test_a_slow_program_gets_its_input_and_gives_its_output() -> None:
    assert run("sh", "-c", "sleep 1.2; cat; echo noise >&2", stdin="text") == "text"


def test_a_failure_ends_with_a_command_to_paste() -> None:
    with pytest.raises(CommandError, match=r"^why\n.* status 3:\n  sh -c 'echo why; exit 3'$"):
        run("sh", "-c", "echo why; exit 3")


def test_ctrl_c_ends_a_program_with_all_that_it_started(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(commands, "cancelled", cancelled := threading.Event())
    cancelled.set()
    with pytest.raises(CommandError, match="interrupted"):
        run("sh", "-c", "sleep 300 & echo $! > child; wait", cwd=tmp_path)
    child = int((tmp_path / "child").read_text())
    eventually(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE, 10)
