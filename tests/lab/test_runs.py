"""A run's life, from a researcher's stack that holds only runs."""

import shutil
import signal
from typing import Any

import pytest

from tests.lab import machine
from tests.workspace import CHECKOUT, Workspace, eventually

UP = ("pulumi", "up", "--yes", "--skip-preview")
SLEEPER = {"image": "debian", "code": "code", "command": "cat note; exec sleep 3000", "nodes": 2, "gpus": 2}


@pytest.fixture(scope="module", autouse=True)
def _platform(project: Workspace) -> None:
    project.declare("runs", digits=None)
    project.up()
    project.declare("cluster", "mine", kubeconfig=str(machine.lab_of(project).folder / "access/kubeconfig"))
    project.run("pulumi", "stack", "init", "mine")
    shutil.copytree(CHECKOUT / "tests/lab/scripts", project.root / "code")
    project.write("code/note", "first\n")


def declare(project: Workspace, **runs: Any) -> None:
    project.declare("runs", "mine", **runs)


def trainyard(project: Workspace, *words: str) -> str:
    return project.run("trainyard", *words, "-s", "mine")


def reaches(project: Workspace, name: str, state: str) -> Any:
    return eventually(lambda: (run := project.runs("mine")[name])["state"] == state and run, seconds=240)


def pods(project: Workspace) -> set[str]:
    found = project.kubectl("get", "pods", "--field-selector=status.phase=Running")["items"]
    return {pod["metadata"]["uid"] for pod in found}


def test_a_change_under_training_is_refused_and_harmless_ones_touch_no_pod(project: Workspace) -> None:
    declare(project, long=SLEEPER)
    project.up()
    training = pods(project)
    assert len(training) == 2

    declare(project, long=SLEEPER | {"env": {"A": "b"}})
    for command in (("pulumi", "preview"), UP):
        assert "trainyard stop long -s mine" in project.fails(*command)
    assert "is training" in project.fails("trainyard", "rerun", "long", "-s", "mine")

    declare(project, long=SLEEPER | {"retries": 2, "deadline": "1h"})
    project.write("code/note", "second\n")
    assert "trainyard rerun long" in project.up()
    assert project.kubectl("get", "run", "long")["spec"]["deadlineSeconds"] == 3600

    project.run("kubectl", "delete", "pod", "--all", "-n", "trainyard-system")
    project.run("kubectl", "rollout", "status", "-n", "trainyard-system", "deployment/trainyard-controller")
    assert pods(project) == training


def test_the_platform_cannot_be_destroyed_under_training(project: Workspace) -> None:
    training = pods(project)
    assert "long (of trainyard/mine)" in project.fails("pulumi", "destroy", "--yes", "--skip-preview", "-s", "lab")
    project.run(*UP, "-s", "lab")
    assert pods(project) == training


def test_stop_holds_and_rerun_takes_up_the_new_code(project: Workspace) -> None:
    trainyard(project, "stop", "long")
    project.up()
    assert (project.runs("mine")["long"]["state"], pods(project)) == ("Stopped", set())
    trainyard(project, "rerun", "long")
    assert reaches(project, "long", "Running")["attempt"] == 2
    assert trainyard(project, "logs", "long", "--rank", "1") == "second\n"
    assert trainyard(project, "logs", "long", "--rank", "1", "--attempt", "1") == "first\n"


def test_a_renamed_run_gets_the_gpus_of_the_one_that_left(project: Workspace) -> None:
    declare(project, long=None, renamed=SLEEPER)
    assert "long is training, and has left the stack file" in project.run("pulumi", "preview")
    project.up()
    assert {name: run["state"] for name, run in project.runs("mine").items()} == {"renamed": "Running"}


def test_a_run_deleted_from_the_cluster_is_not_submitted_again(project: Workspace) -> None:
    project.run("kubectl", "delete", "run", "renamed", "--cascade=foreground")
    project.run("pulumi", "refresh", "--yes", "--skip-preview")
    assert "no longer has renamed" in project.up()
    assert project.kubectl("get", "runs,pytorchjobs,pods")["items"] == []
    declare(project, renamed=None)


def test_retries_a_chain_and_a_deadline_hold_with_no_up_running(project: Workspace) -> None:
    base = {"image": "debian", "output": "data", "wait": "submitted"}
    second_time = 'cd "$TRAINYARD_OUTPUT"; echo >> "tries-$RANK"; sleep 3; [ "$(wc -l < tries-0)" = 2 ]'
    text = "it's $(HOME) $$ {{ x }}"
    declare(
        project,
        flaky=base | {"command": second_time, "nodes": 2, "retries": 1},
        follower=base | {"command": ["printf", "%s\\n", text], "after": ["flaky"]},
        overdue=base | {"command": ["sleep", "3000"], "deadline": "5s"},
    )
    project.up()
    follower, flaky = reaches(project, "follower", "Succeeded"), project.runs("mine")["flaky"]
    assert (flaky["state"], flaky["retry"]) == ("Succeeded", 1)
    assert follower["started"] >= flaky["finished"]
    assert trainyard(project, "logs", "follower") == f"[0] {text}\n"
    assert "deadline" in reaches(project, "overdue", "Failed")["message"]
    eventually(lambda: not pods(project))


def test_a_changed_step_reruns_itself_and_those_after_it(project: Workspace) -> None:
    declare(project, flaky={"image": "debian", "command": "true"})
    said = project.run("pulumi", "preview")
    assert ("attempt 2 of flaky" in said, "attempt 2 of follower" in said, "of overdue" in said) == (True, True, False)
    project.up()
    assert reaches(project, "follower", "Succeeded")["attempt"] == 2
    declare(project, flaky=None, follower=None, overdue=None)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"image": "registry.trainyard.internal/nothing:1"}, "cannot pull the image"),
        ({"volumes": {"nowhere": "/data"}}, "names a volume that the cluster lacks"),
        ({"pod": {"spec": {"priorityClas": "x"}}}, 'unknown field "spec.pytorchReplicaSpecs'),
        ({"command": ["no-such-program"]}, "its command could not start"),
        ({"command": ["tail", "/dev/zero"], "memory": "64Mi"}, "ran out of memory"),
    ],
)
def test_a_run_that_cannot_work_fails_up_with_the_cause(
    project: Workspace, settings: dict[str, Any], cause: str
) -> None:
    declare(project, doomed={"image": "debian", "command": "true", "wait": "finished"} | settings)
    assert cause in project.fails(*UP)


def test_a_failed_run_starts_again_when_its_code_changes(project: Workspace) -> None:
    declare(
        project,
        doomed=None,
        mended={"image": "debian", "code": "code", "command": "grep fixed note", "wait": "finished"},
    )
    assert "exit status 1" in project.fails(*UP)
    project.write("code/note", "fixed\n")
    project.up()
    assert reaches(project, "mended", "Succeeded")["attempt"] == 2


def test_a_chain_behind_a_failed_run_fails_one_up_and_a_run_added_back_starts(project: Workspace) -> None:
    step = {"image": "debian", "command": "true", "wait": "finished"}
    mended = {"image": "debian", "code": "code", "command": "grep fixed note", "wait": "finished"}
    declare(project, one=step | {"command": "false"}, two=step | {"after": ["one"]}, three=step | {"after": ["two"]})
    declare(project, mended=None)
    assert "three cannot start: it waits for one, which is Failed" in project.fails(*UP)
    declare(project, mended=mended)  # the failed `up` ended it, but left it in the state
    assert "three still cannot start" in project.up()
    assert project.runs("mine")["mended"]["state"] == "Succeeded"
    declare(project, one=None, two=None, three=None)


def test_ctrl_c_leaves_training_running_and_the_next_up_attaches(project: Workspace) -> None:
    wait = 'until [ -e "$TRAINYARD_OUTPUT/go" ]; do sleep 1; done; sleep 10; exit 7'
    declare(project, patient={"image": "debian", "command": wait, "output": "data", "wait": "finished"})
    project.interrupt_up(" running", signal.SIGINT)
    eventually(lambda: not machine.tool_processes(project), seconds=15)
    project.ssh("node1", f"touch {reaches(project, 'patient', 'Running')['output']['hostPath']}/go")
    assert "exit status 7" in project.fails(*UP)
    assert project.runs("mine")["patient"]["attempt"] == 1


@pytest.mark.parametrize("command", [["python", "count_ranks.py"], "true && torchrun count_ranks.py"])
def test_two_nodes_of_two_gpus_make_four_ranks(project: Workspace, command: object) -> None:
    declare(
        project,
        ranks={"image": "pytorch", "code": "code", "command": command, "nodes": 2, "gpus": 2, "wait": "finished"},
    )
    project.up()
    assert project.runs("mine")["ranks"]["results"] == {"ranks": 4}
