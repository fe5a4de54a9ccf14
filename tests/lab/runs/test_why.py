"""The causes that `why` names and that need real containers. The others are in tests/api."""

from tests.lab.runs.researcher import Researcher
from tests.workspace import UP, eventually

SLEEPER = {"image": "debian", "command": ["sleep", "3000"], "wait": "submitted"}
TORCH = {"image": "pytorch", "code": "code", "nodes": 2, "wait": "submitted"}


def test_a_volume_that_the_kubelet_cannot_mount(me: Researcher) -> None:
    missing = {"volumes": [{"name": "x", "hostPath": {"path": "/nowhere", "type": "Directory"}}]}
    missing["containers"] = [{"name": "pytorch", "volumeMounts": [{"name": "x", "mountPath": "/x"}]}]
    me.start_over(unmounted=SLEEPER | {"pod": {"spec": missing}})
    me.attempt(*UP)
    assert "/nowhere is not a directory" in me.why("unmounted", "volume")["message"]


def test_what_ends_a_run(me: Researcher) -> None:
    on_rank_three = "import os, sys, time; time.sleep(30) if os.environ['RANK'] != '3' else sys.exit('rank 3 gives up')"
    me.write("code/fail_on_three.py", on_rank_three)
    me.start_over(
        greedy=SLEEPER | {"command": ["tail", "/dev/zero"], "memory": "64Mi"},
        raising=TORCH | {"command": ["python", "fail_on_rank_one.py"]},
        inner=TORCH | {"command": ["python", "fail_on_three.py"], "processes": 2},
        mpi=TORCH | {"framework": "mpi", "image": "mpi", "command": ["python", "fail_on_three.py"], "processes": 2},
        shard={"framework": "batch", "image": "debian", "command": "[ $RANK = 1 ] && exit 5; sleep 99", "nodes": 3},
    )
    me.attempt(*UP)
    me.why("greedy", "memory")
    raised = me.why("raising", "exit")
    assert "node rank 1" in raised["message"]
    assert any("rank 1 gives up" in line for line in raised["last_lines"])
    for name in ("inner", "mpi"):
        answer = me.why(name, "exit")
        assert ("It began in rank 3" in answer["message"], "rank 3 gives up" in answer["last_lines"]) == (True, True), (
            answer
        )
    assert "(node rank 1, " in me.why("shard", "exit")["message"]
    eventually(lambda: not me.running_pods())


def test_a_rank_that_never_joined(me: Researcher) -> None:
    me.start_over(
        waiting=TORCH | {"command": ["python", "late_rank.py", "3000"]},
        given_up=TORCH | {"command": ["python", "late_rank.py", "5"]},
    )
    me.up()
    live = me.why("waiting", "never-joined")
    assert (live["state"], "node rank 1" in live["message"]) == ("Running", True)
    me.reaches("given-up", "Failed")
    ended = me.why("given-up", "never-joined")
    assert ("node rank 1" in ended["message"], ended["last_lines"]) == (True, ["downloading the data"])
