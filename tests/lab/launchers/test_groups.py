"""Every launcher forms one group on two hosts, with one rank in each pod and with several. The GPUs are simulated."""

import pytest

from tests.lab.launchers.conftest import HUGGING_FACE, TORCH, weights_of_one_group
from tests.workspace import UP, eventually

UNEQUAL = {"gpus": 2, "roles": {"master": {"gpus": 1}}}
LAUNCHERS = {
    "python": "python -m with_ddp",
    "torchrun": "./one_machine.sh",
    "fsdp": "torchrun with_ddp.py --fsdp",
    "trainer": "python with_trainer.py",
    "accelerate": "accelerate launch with_accelerate.py",
    "lightning": "python with_lightning.py",
    "deepspeed": "deepspeed with_deepspeed.py",
}


@pytest.mark.parametrize("gpus", [0, 2])
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launcher_with_no_flags(me, launcher, gpus):
    run = HUGGING_FACE | {"command": LAUNCHERS[launcher], "gpus": gpus, "env": {"GPUS": gpus or 1}}
    weights_of_one_group(me.train(f"{launcher}-{gpus}", run), 2 * (gpus or 1))


def test_what_comes_before_the_training_runs_once_in_each_pod_and_its_options_stay_its_own(me):
    command = """
        mkdir logs && cd logs && echo "once in this pod" && cd ..
        A=1 uv run with_ddp.py --r 8 --log debug --stop "<end> $$" --to '${local_rank}' 2>&1 | tee -a logs/train.log
    """.replace("$$", "\\$\\$")
    weights_of_one_group(me.train("shell", TORCH | {"command": command, "gpus": 2}), 4)
    log = me.logs("shell")
    assert log.count("once in this pod") == 2
    assert log.count("['--r', '8', '--log', 'debug', '--stop', '<end> $$', '--to', '${local_rank}']") == 4


@pytest.mark.parametrize(
    ("run", "size"),
    [
        (UNEQUAL | {"command": "sh plain.sh"}, 3),
        (UNEQUAL | {"command": "python with_lightning.py"}, 3),
        ({"command": "python with_lightning.py 2", "gpus": 2, "launch": "per-node"}, 4),
        ({"command": "accelerate launch --config_file one_machine.yaml with_accelerate.py", "gpus": 2}, 4),
        ({"command": ["sh", "-c", "torchrun --standalone with_ddp.py"], "processes": 2, "launch": "per-gpu"}, 4),
        ({"command": ["./one_machine.sh"], "gpus": 2, "launch": "per-gpu"}, 4),
    ],
    ids=["unequal", "unequal-lightning", "lightning-spawns", "accelerate-config", "per-gpu", "nested"],
)
def test_other_shapes(me, request, run, size):
    weights_of_one_group(me.train(request.node.callspec.id, HUGGING_FACE | run), size)


def test_torch_compile_works_in_the_image(me):
    weights_of_one_group(me.train("compiled", TORCH | {"command": "python with_ddp.py --compile"}), 2)


def test_a_size_that_only_the_pod_can_see_is_refused_there_though_the_script_goes_on(me):
    me.only(wrong=TORCH | {"command": "./one_machine.sh", "gpus": 2, "env": {"GPUS": 3}, "wait": "finished"})
    assert "torchrun asks for 1 x 3 ranks, and the run has 2 x 2" in me.fails(*UP)
    assert me.why("wrong")["cause"] == "settings"


def test_a_crash_that_a_script_hides_fails_the_run(me):
    me.write("repository/crash.py", "import torch\nraise ArithmeticError")
    me.write("repository/hide.sh", "python crash.py 2>&1 | tee log\necho finished")
    me.only(hidden=TORCH | {"command": "bash hide.sh", "nodes": 1, "wait": "finished"})
    assert "crash.py failed, and the shell script around it went on" in me.fails(*UP)


def test_ranks_that_form_no_group_are_reported_while_they_run_and_afterwards(me):
    me.write("repository/alone.py", "import os, time, torch\nwhile not os.path.exists('go'): time.sleep(0.5)")
    me.only(alone=TORCH | {"command": "python alone.py"})
    me.up()
    eventually(lambda: me.why("alone")["cause"] == "no-group", pause=3)
    assert "have not formed a group" in me.run("trainyard", "status")
    me.run("trainyard", "shell", "alone", "--", "touch", "go")
    assert "never formed a group" in me.reaches("alone", "Succeeded")["group"]
    assert "never formed a group" in me.why("alone")["message"]
