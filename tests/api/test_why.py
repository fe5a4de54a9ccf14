"""The causes that `why` names, as the real scheduler, operator and admission give them."""

import pytest

from tests.api.conftest import CONTROLLER, OPERATOR, WORKERS, stopped
from tests.api.project import TRAINS
from tests.workspace import UP
from trainyard.common.kube.kinds import NODE


@pytest.mark.parametrize(
    ("settings", "cause", "words"),
    [
        ({"image": "stand-in/missing"}, "image", "cannot pull the image stand-in/missing"),
        ({"volumes": {"nowhere": "/data"}}, "volume", "names a volume that the cluster lacks"),
        ({"nodes": 3, "gpus": 2}, "too-large", "too large for the cluster: it needs 3 pods with 2 GPUs"),
        ({"pod": {"spec": {"priorityClassName": "none"}}}, "settings", "no PriorityClass with name none"),
        ({"pod": {"spec": {"nodeSelector": {"gpu": "h100"}}}}, "placement", "node1 lacks the label gpu=h100"),
    ],
)
def test_a_run_that_cannot_start_fails_up_with_the_cause(me, settings, cause, words):
    me.write_runs(a=TRAINS | settings)
    assert words in me.fails(*UP)
    assert words in me.why("a", cause)["message"]


def test_a_run_behind_one_that_cannot_start_gets_that_ones_cause(me):
    me.write_runs(a=TRAINS | {"image": "stand-in/missing"}, behind=TRAINS | {"after": ["a"]})
    me.fails(*UP)
    assert "it waits for a, which cannot start: " in me.why("behind", "image")["message"]


def test_a_misspelt_key_of_a_pod_is_refused_before_anything_is_submitted(me):
    me.write_runs(a=TRAINS | {"pod": {"spec": {"priorityClas": "x"}}})
    assert 'unknown field "spec.pytorchReplicaSpecs' in me.fails(*UP)
    assert me.kubectl("get", "runs", "-n", me.namespace)["items"] == []


def test_a_run_that_waits_for_gpus_names_their_holder_and_starts_after_it(me):
    me.submit(hog=TRAINS | {"nodes": 2, "gpus": 2})
    me.submit(queued=TRAINS | {"gpus": 1})
    assert "the run hog holds 2 on node1" in me.why("queued", "gpus")["message"]
    assert "nothing is known to be wrong" in me.why("hog", None)["message"]
    me.finish("hog")
    me.reaches("queued", "Running")


def test_a_taint_is_named_and_the_run_starts_when_it_goes(me):
    for name in WORKERS:
        me.kube.merge(NODE.new(name), {"spec": {"taints": [{"key": "team", "value": "x", "effect": "NoSchedule"}]}})
    me.write_runs(a=TRAINS)
    assert "node2 has the taint team=x" in me.fails(*UP)
    me.kube.merge(NODE.new("node2"), {"spec": {"taints": []}})
    me.reaches("a", "Running")


def test_a_run_that_is_too_large_starts_when_a_host_is_added(me):
    me.write_runs(a=TRAINS | {"nodes": 3, "gpus": 2})
    me.fails(*UP)
    assert me.pods("a") == []
    me.kubelet.add_node("node3")
    me.reaches("a", "Running")


def test_the_rank_that_failed_first_is_blamed_and_the_others_are_ended(me):
    me.submit(a=TRAINS | {"nodes": 3})
    master, first, _ = me.pods("a")
    me.kubelet.prints(first, "Traceback (most recent call last):", "KeyError: 'x'")
    me.kubelet.prints(master, "Traceback (most recent call last):", "Connection closed by peer")
    me.kubelet.exit(master, 1)
    me.kubelet.exit(first, 3)
    answer = me.why("a", "exit")
    assert ("(node rank 1, " in answer["message"], answer["last_lines"][-1]) == (True, "KeyError: 'x'")
    me.run("kubectl", "wait", "-n", me.namespace, "run/a", "--for=jsonpath={.status.released}=true", "--timeout=60s")
    assert me.pods("a") == []


def test_a_rank_that_ran_out_of_memory(me):
    me.submit(a=TRAINS | {"memory": "64Mi"})
    me.kubelet.exit(me.pods("a")[0], 137, "OOMKilled")
    assert "out of memory" in me.why("a", "memory")["message"]


def test_the_operator_or_the_controller_is_down(me):
    me.submit(first=TRAINS | {"framework": "batch"}, later=TRAINS | {"after": ["first"], "wait": "submitted"})
    with stopped(me.kube, OPERATOR):
        me.finish("first")
        me.why("later", "operator")
        with stopped(me.kube, CONTROLLER):
            me.why("later", "controller")
    me.reaches("later", "Running")


def test_a_missing_module_gets_its_own_fix(me):
    me.submit(a=TRAINS)
    (pod,) = me.pods("a")
    me.kubelet.prints(pod, "Traceback (most recent call last):", "ModuleNotFoundError: No module named 'einops'")
    me.kubelet.exit(pod, 1)
    me.reaches("a", "Failed")
    assert "If einops is your own code" in me.why("a", "exit")["fix"]
