"""The pod's scripts, run by a real shell."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.workspace import eventually
from trainyard.launcher import script, under

SAVES_SLOWLY = 'trap "sleep 0.5; echo saved; exit" TERM; echo ready; while :; do sleep 0.1; done'


def start(words: list[str]) -> "subprocess.Popen[str]":
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, start_new_session=True)


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_what_a_shell_started_gets_sigterm_and_is_waited_for(shell: str, tmp_path: Path) -> None:
    command = ["sh", "-c", f'sh -c "$0" > {tmp_path}/log & echo started; wait; echo never', SAVES_SLOWLY]
    with start([shell, *under("supervise", "0", *command)[1:]]) as process:
        assert process.stdout
        assert process.stdout.readline() == "started\n"
        eventually(lambda: (tmp_path / "log").exists() and (tmp_path / "log").read_text(), seconds=10)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(10), (tmp_path / "log").read_text(), process.stdout.read()) == (143, "ready\nsaved\n", "")


def test_a_rank_in_a_group_of_its_own_is_waited_for_when_its_parent_is_gone(tmp_path: Path) -> None:
    like_torchrun = f'setsid sh -c "$0" > {tmp_path}/log & trap "kill $!; exit" TERM; wait'
    with start(under("supervise", "0", "sh", "-c", like_torchrun, SAVES_SLOWLY)) as process:
        eventually(lambda: (tmp_path / "log").exists() and (tmp_path / "log").read_text(), seconds=10)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(10), (tmp_path / "log").read_text()) == (143, "ready\nsaved\n")


@pytest.mark.parametrize(("hold", "status", "printed"), [("0", 3, ""), ("1", 0, ""), ("1", 3, "trainyard-held 3\n")])
def test_only_a_failure_is_held_and_its_status_is_kept(hold: str, status: int, printed: str) -> None:
    with start(under("supervise", hold, "sh", "-c", f"exit {status}")) as process:
        assert (process.communicate(timeout=10)[0], process.returncode) == (printed, status)


def resume(output: Path, source: str) -> "subprocess.CompletedProcess[str]":
    variables = os.environ | {"TRAINYARD_OUTPUT": str(output), "TRAINYARD_RESUME_FROM": source}
    return subprocess.run(["sh", "-ec", script("resume")], env=variables, capture_output=True, text=True, timeout=10)


def test_the_latest_attempt_that_wrote_anything_is_copied_once(tmp_path: Path) -> None:
    for name in ("9-20250101-000000", "1-20260101-000000", "2-20260102-000000"):
        (tmp_path / "my a" / name).mkdir(parents=True)
    for name in ("9-20250101-000000", "1-20260101-000000"):
        (tmp_path / "my a" / name / "checkpoint").write_text(name)
    output = tmp_path / "b/1-20260103-000000"
    assert resume(output, f"{tmp_path}/my a/*").returncode == 0
    assert (output / "checkpoint").read_text() == "1-20260101-000000"
    (output / "checkpoint").write_text("further")
    assert resume(output, f"{tmp_path}/my a/*").returncode == 0
    assert (output / "checkpoint").read_text() == "further"
    assert (tmp_path / "my a/1-20260101-000000/checkpoint").read_text() == "1-20260101-000000"


def test_nothing_to_resume_from_is_an_error_unless_it_is_the_run_itself(tmp_path: Path) -> None:
    assert "there is no output at" in resume(tmp_path / "b/1-1", f"{tmp_path}/a/*").stderr
    assert resume(tmp_path / "b/1-1", f"{tmp_path}/b/*").returncode == 0
