"""The parts of a run's life that need real containers. The rest is in tests/api."""

from typing import Any

import pytest

from tests.lab.runs.researcher import Researcher
from tests.workspace import UP, eventually

SLEEPER = {"image": "debian", "code": "code", "command": "cat note; exec sleep 3000", "nodes": 2, "gpus": 2}
MOUNTING = {"name": "pytorch", "volumeMounts": [{"name": "s", "mountPath": "/s"}]}


def test_the_platform_cannot_be_destroyed_under_training(me: Researcher) -> None:
    me.write_runs(long=SLEEPER)
    me.up()
    training = me.running_pods()
    assert "long (of trainyard/mine)" in me.fails("pulumi", "destroy", "--yes", "--skip-preview", "-s", "lab")
    me.run(*UP, "-s", "lab")
    assert me.running_pods() == training


def test_stop_holds_and_rerun_takes_up_the_new_code(me: Researcher) -> None:
    me.write("code/note", "second\n")
    me.trainyard("stop", "long")
    me.up()
    assert (me.runs("mine")["long"]["state"], me.running_pods()) == ("Stopped", set())
    me.trainyard("rerun", "long")
    assert me.reaches("long", "Running")["attempt"] == 2
    assert me.trainyard("logs", "long", "--rank", "1") == "second\n"
    assert me.trainyard("logs", "long", "--rank", "1", "--attempt", "1") == "first\n"


def test_a_retry_finds_the_output_of_the_last_try_and_text_stays_text(me: Researcher) -> None:
    base = {"image": "debian", "output": "data", "wait": "finished"}
    second_time = 'cd "$TRAINYARD_OUTPUT"; echo >> "tries-$RANK"; sleep 3; [ "$(wc -l < tries-0)" = 2 ]'
    text = "it's $(HOME) $$ {{ x }}"
    me.start_over(
        flaky=base | {"command": second_time, "nodes": 2, "retries": 1},
        printing=base | {"command": ["printf", "%s\\n", text]},
    )
    me.up()
    assert (me.state_of("flaky")["retry"], me.trainyard("logs", "printing")) == (1, f"[0] {text}\n")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"image": "registry.trainyard.internal/nothing:1"}, "cannot pull the image"),
        (
            {"pod": {"spec": {"volumes": [{"name": "s", "secret": {"secretName": "gone"}}], "containers": [MOUNTING]}}},
            'secret "gone" not found',
        ),
        ({"command": ["no-such-program"]}, "its command could not start"),
        ({"command": ["tail", "/dev/zero"], "memory": "64Mi"}, "ran out of memory"),
    ],
)
def test_a_run_that_cannot_work_fails_up_with_the_cause(me: Researcher, settings: dict[str, Any], cause: str) -> None:
    me.write_runs(doomed={"image": "debian", "command": "true", "wait": "finished"} | settings)
    assert cause in me.fails(*UP)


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
