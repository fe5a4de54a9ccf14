"""Each cause that `why` names, provoked."""

from tests.lab.runs.researcher import Researcher
from tests.workspace import UP, eventually

SLEEPER = {"image": "debian", "command": ["sleep", "3000"], "wait": "submitted"}
TORCH = {"image": "pytorch", "code": "code", "nodes": 2, "wait": "submitted"}


def test_what_keeps_a_run_from_starting(me: Researcher) -> None:
    missing = {"volumes": [{"name": "x", "hostPath": {"path": "/nowhere", "type": "Directory"}}]}
    missing["containers"] = [{"name": "pytorch", "volumeMounts": [{"name": "x", "mountPath": "/x"}]}]
    me.start_over(
        hog=SLEEPER | {"nodes": 2, "gpus": 2},
        picky=SLEEPER | {"pod": {"spec": {"nodeSelector": {"gpu": "h100"}}}},
        unpulled=SLEEPER | {"image": "registry.trainyard.internal/nothing:1"},
        unmounted=SLEEPER | {"pod": {"spec": missing}},
        behind=SLEEPER | {"after": ["unpulled"]},
    )
    me.attempt(*UP)
    me.reaches("hog", "Running")
    me.write_runs(queued=SLEEPER | {"gpus": 1, "wait": "started"})
    me.up()
    assert "the run hog holds 2 on node1" in me.why("queued", "gpus")["message"]
    assert "node1 lacks the label gpu=h100" in me.why("picky", "placement")["message"]
    assert "nothing:1" in me.why("unpulled", "image")["message"]
    assert "/nowhere is not a directory" in me.why("unmounted", "volume")["message"]
    assert "it waits for unpulled" in me.why("behind", "image")["message"]
    assert "nothing is known to be wrong" in me.why("hog", None)["message"]
    me.write_runs(hog=None)
    me.up()
    me.reaches("queued", "Running")


def test_a_taint(me: Researcher) -> None:
    me.run("kubectl", "taint", "nodes", "--all", "team=vision:NoSchedule")
    try:
        me.start_over(barred=SLEEPER | {"wait": "started"})
        assert "node2 has the taint team=vision" in me.fails(*UP)
        me.why("barred", "placement")
    finally:
        me.run("kubectl", "taint", "nodes", "--all", "team-")
    me.reaches("barred", "Running")


def test_what_ends_a_run(me: Researcher) -> None:
    on_rank_three = "import os, sys, time; time.sleep(30) if os.environ['RANK'] != '3' else sys.exit('rank 3 gives up')"
    me.write("code/fail_on_three.py", on_rank_three)
    me.start_over(
        greedy=SLEEPER | {"command": ["tail", "/dev/zero"], "memory": "64Mi"},
        overdue=SLEEPER | {"deadline": "3s"},
        raising=TORCH | {"command": ["python", "fail_on_rank_one.py"]},
        inner=TORCH | {"command": ["python", "fail_on_three.py"], "processes": 2},
        mpi=TORCH | {"framework": "mpi", "image": "mpi", "command": ["python", "fail_on_three.py"], "processes": 2},
        shard={"framework": "batch", "image": "debian", "command": "[ $RANK = 1 ] && exit 5; sleep 99", "nodes": 3},
    )
    me.attempt(*UP)
    me.why("greedy", "memory")
    me.why("overdue", "deadline")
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


def scale(me: Researcher, namespace: str, replicas: int) -> None:
    me.run("kubectl", "scale", "deployment", "--all", "-n", namespace, f"--replicas={replicas}")


def test_the_operator_or_the_controller_down(me: Researcher) -> None:
    gate = {"framework": "batch", "image": "debian", "command": "until [ -e /tmp/go ]; do sleep 0.5; done"}
    me.start_over(gate=gate, later=SLEEPER | {"after": ["gate"]})
    me.up()
    try:
        scale(me, "kubeflow", 0)
        eventually(lambda: not me.kubectl("get", "pods", "-n", "kubeflow")["items"])
        me.trainyard("shell", "gate", "--", "touch", "/tmp/go")
        me.why("later", "operator")
        scale(me, "trainyard-system", 0)
        me.why("later", "controller")
    finally:
        scale(me, "kubeflow", 1)
        scale(me, "trainyard-system", 1)
    me.reaches("later", "Running")


def test_a_lost_host_fails_one_run_and_moves_one_with_retries(me: Researcher) -> None:
    near = {
        "weight": 100,
        "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node2"]}]},
    }
    pod = {
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [near]}},
        # Kubernetes waits 300 s by default.
        "tolerations": [
            {
                "key": "node.kubernetes.io/unreachable",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 10,
            }
        ],
    }
    run = SLEEPER | {"command": "echo at work; sleep 3000", "pod": {"spec": pod}, "grace": "2s", "wait": "started"}
    me.start_over(frail=run, hardy=run | {"retries": 1})
    me.up()
    assert [me.state_of(name)["pods"][0]["node"] for name in ("frail", "hardy")] == ["node2", "node2"]
    me.ssh("node2", "sudo systemctl stop kubelet")
    try:
        assert me.why("frail", "node-lost", seconds=180)["state"] == "Running"
        assert "node2 stopped answering" in me.reaches("frail", "Failed")["message"]
        eventually(lambda: [pod["node"] for pod in me.state_of("hardy").get("pods", [])] == ["node1"])
        assert me.logs("frail") == "[0] at work\n"
    finally:
        me.ssh("node2", "sudo systemctl start kubelet")
    eventually(lambda: "node2: Ready, 2 of 2" in me.trainyard("status"))
