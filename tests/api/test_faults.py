"""Faults of hosts and of the control plane, under a run that is training."""

import pytest

from tests.api.conftest import CONTROLLER, OPERATOR, stopped
from tests.api.project import TRAINS, on
from tests.workspace import UP, eventually
from trainyard.common.kube.kinds import JOBS, NODE, POD, RUN

PAIR = TRAINS | {"nodes": 2, "gpus": 1, "spread": True}


@pytest.mark.parametrize("addon", [CONTROLLER, OPERATOR], ids=["controller", "operator"])
def test_a_restarted_addon_touches_no_pod(me, addon):
    me.submit(a=PAIR)
    training = me.uids("a")
    with stopped(me.kube, addon):
        pass
    assert me.uids("a") == training
    assert (me.finish("a")["retry"], len(me.started)) == (0, 2)


def test_a_run_that_ends_while_the_controller_is_down_keeps_its_results_and_its_log(me):
    me.submit(a=TRAINS)
    (pod,) = me.pods("a")
    with stopped(me.kube, CONTROLLER):
        me.kubelet.prints(pod, *map(str, range(5000)), "trainyard-result loss=1")
        me.kubelet.exit(pod, 0)
    assert me.reaches("a", "Succeeded")["results"] == {"loss": 1}
    me.kube.delete(pod, at_once=True)
    assert me.run("trainyard", "logs", "a", "--rank=0").split()[:5000] == list(map(str, range(5000)))


def test_a_job_that_the_controller_made_just_before_a_crash_is_adopted(me):
    me.submit(a=PAIR)
    job = me.status("a")["jobUid"]
    with stopped(me.kube, CONTROLLER):
        forgotten = {"state": "Pending", "jobUid": None, "pods": None, "runningSince": None}
        me.kube.merge(RUN.new("a", me.namespace), {"status": forgotten}, "status")
    assert (me.reaches("a", "Running")["jobUid"], len(me.started)) == (job, 2)


def test_a_waiting_up_outlasts_the_api_server(me):
    me.write_runs(a=PAIR | {"wait": "finished"})
    with me.start(*UP) as up:
        assert any(" running" in line for line in up.stdout)
        me.kubelet.plane.kill_api_server()
        me.kubelet.plane.start_api_server()
        me.finish("a")
        said, _ = up.communicate(timeout=120)
    assert (up.returncode, "a: Succeeded (attempt 1)" in said, len(me.started)) == (0, True, 2)


def test_an_evicted_pod_costs_no_retry_and_a_deleted_job_ends_the_run(me):
    me.submit(a=PAIR)
    me.kube.delete(me.pods("a")[1])
    eventually(lambda: me.status("a").get("restarts") == 1)
    assert "was removed from" in me.reaches("a", "Running")["lastFailure"]
    (job,) = (job for kind in JOBS for job in me.kube.find(kind, me.namespace))
    me.kube.delete(job)
    assert ("job was deleted" in me.reaches("a", "Failed")["message"], me.status("a")["retry"]) == (True, 0)
    assert "rerun a -s mine --resume" in me.why("a", "removed")["fix"]


@pytest.mark.parametrize("replacing", [{}, {"elastic": {}}], ids=["plain", "elastic"])
def test_a_lost_host_moves_the_run_and_its_folders_with_no_option_set(me, replacing):
    me.kube.merge(NODE.new("node1"), {"spec": {"unschedulable": True}})
    me.submit(a=TRAINS | replacing | {"output": "data", "grace": "10m"})
    before, (old,) = me.status("a"), me.pods("a")
    me.kube.merge(NODE.new("node1"), {"spec": {"unschedulable": False}})
    me.kubelet.lose("node2")
    eventually(lambda: [place["node"] for place in me.status("a")["pods"]] == ["node1"], 60)
    after, (new,) = me.status("a"), me.pods("a")
    assert (after["retry"], after["restarts"], after["output"] != before["output"]) == (0, 1, True)
    old_mounts, new_mounts = (pod["spec"]["containers"][0]["volumeMounts"] for pod in (old, new))
    assert {each["mountPath"] for each in old_mounts} == {each["mountPath"] for each in new_mounts}
    assert after["output"]["folder"] in [each.get("subPathExpr") for each in new_mounts]
    assert "lines are missing at the end" in me.run("trainyard", "logs", "a")


@pytest.mark.parametrize("then", ["Running", "Waiting"])
def test_a_run_that_finished_after_the_snapshot_does_not_train_again_after_a_restore(me, then):
    me.submit(a=TRAINS)
    snapshot = me.status("a") if then == "Running" else None
    me.kubelet.prints(me.pods("a")[0], "trainyard-result loss=1")
    me.finish("a")
    with stopped(me.kube, CONTROLLER):
        for each in (
            *(job for kind in JOBS for job in me.kube.find(kind, me.namespace)),
            *me.kube.find(POD, me.namespace),
        ):
            me.kube.delete(each)
        run = me.kube.get(RUN, "a", me.namespace)
        me.kube.replace(run | {"status": snapshot or {}}, "status")
    assert (me.reaches("a", "Succeeded")["results"], len(me.started)) == ({"loss": 1}, 1)


def test_pods_that_the_operator_replaces_have_a_limit(me):
    me.submit(a=TRAINS | {"restart": "ExitCode"})

    def crashes_no_more():
        for pod in me.pods("a") if me.status("a")["state"] == "Running" else ():
            if pod["metadata"]["uid"] in [place["uid"] for place in me.status("a")["pods"]]:
                me.kubelet.exit(pod, 137)
        return me.status("a")["state"] == "Failed"

    eventually(crashes_no_more, pause=0.1)
    assert "restarted more than 10 times" in me.status("a")["message"]


def test_a_host_that_sends_no_logs_holds_up_only_its_own_runs(me):
    """More runs wait for that host's logs than the controller has workers."""
    cut_off = [f"cut{index}" for index in range(8)]
    me.submit(**dict.fromkeys(cut_off, TRAINS | on("node2")), healthy=TRAINS | on("node1"))
    me.kubelet.silent.add("node2")
    for name in cut_off:
        me.kube.merge(RUN.new(name, me.namespace), {"spec": {"stoppedAttempt": 1}})
    me.kubelet.prints(me.pods("healthy")[0], "trainyard-result loss=1")
    assert me.finish("healthy")["results"] == {"loss": 1}
    assert {me.status(name)["state"] for name in cut_off} == {"Running"}
    (controller,) = (each for each in me.kubelet.addon_pods.values() if "livenessProbe" in each.container)
    assert controller.passes("livenessProbe")

    me.kubelet.prints(me.pods("cut0")[0], "its last line")
    me.kubelet.silent.clear()
    for name in cut_off:
        me.reaches(name, "Stopped")
    assert me.run("trainyard", "logs", "cut0") == "[0] its last line\n"
