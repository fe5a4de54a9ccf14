"""One first build, killed at each step in turn; and then a power cut."""

import signal
from contextlib import suppress

import pytest

from tests.lab import machine
from tests.workspace import Workspace, eventually
from trainyard.client.lab.teardown import stop


@pytest.mark.parametrize(
    "progress",
    [
        "starting lab host node1",
        "Install packages",
        "Unpack control_images",
        "pushing ",
        "Start the control plane",
        "Run kubeadm join",
        "waiting for Deployment training-operator",
        "starting digits-1-0",
        " running",
    ],
)
def test_a_killed_up_leaves_no_process(project: Workspace, progress: str) -> None:
    project.interrupt_up(progress, signal.SIGKILL)
    with suppress(AssertionError):
        eventually(lambda: not machine.tool_processes(project), seconds=15)
    left = machine.tool_processes(project)
    project.run("pulumi", "cancel", "--yes")
    assert left == []


def test_the_next_try_finishes_and_trains_once(project: Workspace) -> None:
    project.up()
    run = project.runs()["digits"]
    assert (run["state"], run["attempt"], "retry" in run) == ("Succeeded", 1, False)
    assert run["results"]["accuracy"] >= 0.9


def test_after_a_power_cut_up_brings_all_back_and_trains_nothing(project: Workspace) -> None:
    run = project.runs()["digits"]
    checksum = f"sha256sum {run['results']['checkpoint']}"
    digest = project.ssh("node2", checksum)
    stop(machine.lab_of(project))
    assert "The lab is not running" in project.fails("trainyard", "status")
    project.up()
    assert project.runs()["digits"] == run
    eventually(lambda: project.attempt("ssh", "-F", ".trainyard/ssh_config", "node2", checksum)[1] == digest)
