"""A run's life, from a researcher's stack that holds only runs."""

import signal
from typing import Any

import pytest

from tests.lab import machine
from tests.lab.runs.researcher import Researcher
from tests.workspace import UP, eventually

SLEEPER = {"image": "debian", "code": "code", "command": "cat note; exec sleep 3000", "nodes": 2, "gpus": 2}
MOUNTING = {"name": "pytorch", "volumeMounts": [{"name": "s", "mountPath": "/s"}]}


def test_a_change_under_training_is_refused_and_harmless_ones_touch_no_pod(me: Researcher) -> None:
    me.write_runs(long=SLEEPER)
    me.up()
    training = me.running_pods()
    assert len(training) == 2

    me.write_runs(long=SLEEPER | {"env": {"A": "b"}})
    for command in (("pulumi", "preview"), UP):
        assert "trainyard stop long -s mine" in me.fails(*command)
    assert "is training" in me.fails("trainyard", "rerun", "long", "-s", "mine")

    me.write_runs(long=SLEEPER | {"retries": 2, "deadline": "1h"})
    me.write("code/note", "second\n")
    assert "trainyard rerun long" in me.up()
    assert me.kubectl("get", "run", "long")["spec"]["deadlineSeconds"] == 3600

    me.run("kubectl", "delete", "pod", "--all", "-n", "trainyard-system")
    me.run("kubectl", "rollout", "status", "-n", "trainyard-system", "deployment/trainyard-controller")
    assert me.running_pods() == training


def test_the_platform_cannot_be_destroyed_under_training(me: Researcher) -> None:
    training = me.running_pods()
    assert "long (of trainyard/mine)" in me.fails("pulumi", "destroy", "--yes", "--skip-preview", "-s", "lab")
    me.run(*UP, "-s", "lab")
    assert me.running_pods() == training


def test_stop_holds_and_rerun_takes_up_the_new_code(me: Researcher) -> None:
    me.trainyard("stop", "long")
    me.up()
    assert (me.runs("mine")["long"]["state"], me.running_pods()) == ("Stopped", set())
    me.trainyard("rerun", "long")
    assert me.reaches("long", "Running")["attempt"] == 2
    assert me.trainyard("logs", "long", "--rank", "1") == "second\n"
    assert me.trainyard("logs", "long", "--rank", "1", "--attempt", "1") == "first\n"


def test_a_renamed_run_gets_the_gpus_of_the_one_that_left(me: Researcher) -> None:
    me.write_runs(long=None, renamed=SLEEPER)
    assert "long is training, and has left the stack file" in me.run("pulumi", "preview")
    me.up()
    assert {name: run["state"] for name, run in me.runs("mine").items()} == {"renamed": "Running"}


def test_a_run_deleted_from_the_cluster_is_not_submitted_again(me: Researcher) -> None:
    me.run("kubectl", "delete", "run", "renamed", "--cascade=foreground")
    me.run("pulumi", "refresh", "--yes", "--skip-preview")
    assert "no longer has renamed" in me.up()
    assert me.kubectl("get", "runs,pytorchjobs,pods")["items"] == []
    me.write_runs(renamed=None)


def test_retries_a_chain_and_a_deadline_hold_with_no_up_running(me: Researcher) -> None:
    base = {"image": "debian", "output": "data", "wait": "submitted"}
    second_time = 'cd "$TRAINYARD_OUTPUT"; echo >> "tries-$RANK"; sleep 3; [ "$(wc -l < tries-0)" = 2 ]'
    text = "it's $(HOME) $$ {{ x }}"
    me.write_runs(
        flaky=base | {"command": second_time, "nodes": 2, "retries": 1},
        follower=base | {"command": ["printf", "%s\\n", text], "after": ["flaky"]},
        overdue=base | {"command": ["sleep", "3000"], "deadline": "5s"},
    )
    me.up()
    follower, flaky = me.reaches("follower", "Succeeded"), me.runs("mine")["flaky"]
    assert (flaky["state"], flaky["retry"]) == ("Succeeded", 1)
    assert follower["started"] >= flaky["finished"]
    assert me.trainyard("logs", "follower") == f"[0] {text}\n"
    assert "deadline" in me.reaches("overdue", "Failed")["message"]
    eventually(lambda: not me.running_pods())


def test_a_changed_step_reruns_itself_and_those_after_it(me: Researcher) -> None:
    me.write_runs(flaky={"image": "debian", "command": "true"})
    said = me.run("pulumi", "preview")
    assert ("attempt 2 of flaky" in said, "attempt 2 of follower" in said, "of overdue" in said) == (True, True, False)
    me.up()
    assert me.reaches("follower", "Succeeded")["attempt"] == 2
    me.write_runs(flaky=None, follower=None, overdue=None)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"image": "registry.trainyard.internal/nothing:1"}, "cannot pull the image"),
        ({"volumes": {"nowhere": "/data"}}, "names a volume that the cluster lacks"),
        ({"pod": {"spec": {"priorityClas": "x"}}}, 'unknown field "spec.pytorchReplicaSpecs'),
        ({"nodes": 3, "gpus": 2}, "too large for the cluster: it needs 3 pods with 2 GPUs"),
        (
            {"pod": {"spec": {"volumes": [{"name": "s", "secret": {"secretName": "gone"}}], "containers": [MOUNTING]}}},
            'secret "gone" not found',
        ),
        ({"pod": {"spec": {"priorityClassName": "none"}}}, "no PriorityClass with name none"),
        ({"command": ["no-such-program"]}, "its command could not start"),
        ({"command": ["tail", "/dev/zero"], "memory": "64Mi"}, "ran out of memory"),
    ],
)
def test_a_run_that_cannot_work_fails_up_with_the_cause(me: Researcher, settings: dict[str, Any], cause: str) -> None:
    me.write_runs(doomed={"image": "debian", "command": "true", "wait": "finished"} | settings)
    assert cause in me.fails(*UP)


def test_a_failed_run_starts_again_when_its_code_changes(me: Researcher) -> None:
    me.write_runs(
        doomed=None,
        mended={"image": "debian", "code": "code", "command": "grep fixed note", "wait": "finished"},
    )
    assert "exit status 1" in me.fails(*UP)
    me.write("code/note", "fixed\n")
    me.up()
    assert me.reaches("mended", "Succeeded")["attempt"] == 2


def test_a_chain_behind_a_failed_run_fails_one_up_and_a_run_added_back_starts(me: Researcher) -> None:
    step = {"image": "debian", "command": "true", "wait": "finished"}
    mended = {"image": "debian", "code": "code", "command": "grep fixed note", "wait": "finished"}
    me.write_runs(one=step | {"command": "false"}, two=step | {"after": ["one"]}, three=step | {"after": ["two"]})
    me.write_runs(mended=None)
    assert "three cannot start: it waits for one, which is Failed" in me.fails(*UP)
    me.write_runs(mended=mended)  # the failed `up` ended it, but left it in the state
    assert "three still cannot start" in me.up()
    assert me.runs("mine")["mended"]["state"] == "Succeeded"
    me.write_runs(one=None, two=None, three=None)


def test_ctrl_c_leaves_training_running_and_the_next_up_attaches(me: Researcher) -> None:
    wait = 'until [ -e "$TRAINYARD_OUTPUT/go" ]; do sleep 1; done; sleep 10; exit 7'
    me.write_runs(patient={"image": "debian", "command": wait, "output": "data", "wait": "finished"})
    me.interrupt_up(" running", signal.SIGINT)
    eventually(lambda: not machine.tool_processes(me), seconds=15)
    me.ssh("node1", f"touch {me.reaches('patient', 'Running')['output']['hostPath']}/go")
    assert "exit status 7" in me.fails(*UP)
    assert me.runs("mine")["patient"]["attempt"] == 1


def test_a_suspended_run_frees_its_gpus_after_its_grace_period_and_goes_on_when_resumed(me: Researcher) -> None:
    # Longer than torchrun's own patience, and behind a shell, which would die of the signal at once.
    saving = {"image": "pytorch", "code": "code", "command": "python save_on_sigterm.py 33", "gpus": 2}
    saving |= {"output": "data", "grace": "2m"}
    me.start_over(saving=saving)
    me.up()
    eventually(lambda: me.logs("saving").count("began at 0") == 2)
    me.write_runs(saving=saving | {"suspend": True})
    assert "saving is training: this ends its pods" in me.run("pulumi", "preview")
    me.up()
    assert me.why("saving", "suspended")["state"] == "Suspended"
    eventually(lambda: not me.running_pods())
    assert me.logs("saving").count("saved 1") == 2

    me.write_runs(saving=saving)
    me.up()
    eventually(lambda: me.logs("saving").count("began at 1") == 2)
    assert (me.state_of("saving")["attempt"], me.state_of("saving").get("retry")) == (1, None)
    me.run("kubectl", "exec", me.pod_of("saving", 0), "--", "touch", "/tmp/finish")
    me.reaches("saving", "Succeeded")


@pytest.mark.parametrize("framework", ["batch", "mpi"])
def test_a_new_run_resumes_from_what_a_stopped_one_saved_at_its_end(me: Researcher, framework: str) -> None:
    script = "python save_on_sigterm.py 3"
    first = {"framework": framework, "image": "mpi", "code": "code", "output": "data"}
    first["command"] = f"{'mpirun sh -c' if framework == 'mpi' else 'eval'} '{script} && echo never'"
    second = f"after-{framework}"
    me.start_over(**{framework: first, second: first | {"resume_from": framework}})
    me.up()
    eventually(lambda: "began at 0" in me.logs(framework))
    assert f"resumes from {framework}" in me.why(second, "order")["message"]
    me.trainyard("stop", framework)
    eventually(lambda: "began at 1" in me.logs(second))
    assert "never" not in me.logs(framework)
    assert me.state_of(second)["output"]["folder"].startswith(f"runs/{second}/")


def test_logs_and_the_cause_outlive_the_pods_and_the_controller(me: Researcher) -> None:
    me.start_over(gone={"image": "debian", "command": "seq 50000; exit 9", "retries": 1, "wait": "finished"})
    me.fails(*UP)
    me.run("kubectl", "delete", "pytorchjobs", "--all", "--cascade=foreground")
    me.run("kubectl", "delete", "pod", "--all", "-n", "trainyard-system")
    me.run("kubectl", "rollout", "status", "-n", "trainyard-system", "deployment/trainyard-controller")
    expected = [str(number) for number in range(1, 50001)] * 2
    eventually(lambda: me.logs("gone", "--rank", "0").split() == expected, seconds=20)
    assert "exit status 9" in me.why("gone", "exit")["message"]
    assert "failed earlier" in me.up()


def test_lost_state_trains_nothing_again(me: Researcher) -> None:
    me.start_over(done={"image": "debian", "command": "true", "wait": "finished"})
    me.up()
    me.run("pulumi", "stack", "rm", "--yes", "--force", "--preserve-config", "mine")
    me.run("pulumi", "stack", "init", "mine")
    assert "It does not train again" in me.run("pulumi", "preview")
    me.up()
    assert me.state_of("done")["attempt"] == 1


def test_a_new_image_or_secret_trains_nothing_again_until_rerun(me: Researcher) -> None:
    def release(version: str) -> None:
        me.write("images/own/Containerfile", f"ARG BASE\nFROM ${{BASE}}\nENV VERSION={version}\n")
        me.set_secret("trainyard:runs.kept.env.TOKEN", "x" * int(version))
        me.up()

    me.start_over(kept={"image": "own", "command": "echo $VERSION ${#TOKEN}", "wait": "finished"})
    release("1")
    release("2")
    assert (me.state_of("kept")["attempt"], me.logs("kept")) == (1, "[0] 1 1\n")
    me.trainyard("rerun", "kept")
    assert me.logs("kept", "-f") == "[0] 2 2\n"


def test_up_outlasts_a_lost_connection(me: Researcher) -> None:
    me.start_over(distant={"image": "debian", "command": "sleep 8", "wait": "finished"})
    rule = f"INPUT -s {machine.lab_of(me).gateway} -p tcp --dport 6443 -j REJECT --reject-with tcp-reset"
    with me.start(*UP) as up:
        assert any(" running" in line for line in up.stdout or [])
        me.ssh("node1", f"sudo iptables -I {rule}; sleep 15; sudo iptables -D {rule}")
        said, _ = up.communicate(timeout=120)
    assert (up.returncode, "distant: Succeeded (attempt 1)" in said) == (0, True)
