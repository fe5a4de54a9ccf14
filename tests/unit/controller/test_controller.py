import json
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

from tests.unit.fake_cluster import Object, end
from tests.unit.scene import START, Scene, stamped
from trainyard.client.runs.staleness import stale_runs
from trainyard.common.api.settings import SETTINGS_VARIABLE
from trainyard.common.kube.kinds import VOLUME_CLAIM
from trainyard.controller.reconcile.failure import FAILURE_SETTLING_SECONDS
from trainyard.controller.reconcile.pace import SOON_SECONDS, STEADY_SECONDS, next_checks
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.controller.work_queue import Lane
from trainyard.pod.api import STORE_VARIABLE, TRY_VARIABLE


@pytest.fixture
def scene(tmp_path: Path) -> Scene:
    return Scene(tmp_path)


def test_a_finished_run_keeps_its_results_and_never_gets_another_job(scene: Scene) -> None:
    scene.submit(output={"volume": "data", "folder": "runs/a"})
    for pod in scene.start():
        end(pod, 0)
    lines = ['trainyard-result {"loss": 2, "a": NaN}', "trainyard-result {broken}", 'trainyard-result {"loss": 1}']
    scene.logs["a-1-0-master-0"] = stamped(*lines)
    status = scene.reconcile()
    assert (status["state"], status["results"]) == ("Succeeded", {"loss": 1, "a": "NaN"})
    assert status["output"]["folder"] == "runs/a/1-20260101-000000"
    assert "broken" in next(scene.context.store.folder.rglob("0.*.log")).read_text()
    for value in scene.jobs() + scene.all("Pod"):
        scene.remove(value)
    assert scene.reconcile(3600) == status
    assert scene.created == ["a-1-0"]


def test_the_rank_that_failed_first_is_blamed_though_heard_of_last(scene: Scene) -> None:
    scene.submit()
    master, worker = scene.start()
    scene.logs["a-1-0-master-0"] = stamped("Traceback (most recent call last):", "Connection closed by peer")
    epilogue = ["E torch/distributed/elastic/multiprocessing/api.py:8] failed (exitcode: 1)", "ChildFailedError"]
    scene.logs["a-1-0-worker-0"] = stamped("Traceback (most recent call last):", "KeyError: 'x'", *epilogue, second=2)
    end(master, 1)
    assert scene.reconcile()["state"] == "Running"
    end(worker, 3)
    status = scene.reconcile(1)
    assert status["message"] == "a-1-0-worker-0 (node rank 1, on node1) failed first: exit status 3."
    assert status["lastLines"][-1] == "KeyError: 'x'"


def test_a_retry_waits_for_every_old_rank_and_keeps_the_output(scene: Scene) -> None:
    scene.submit(output={"volume": "data", "folder": "runs/a"})
    master, worker = scene.start()
    output = scene.reconcile()["output"]
    scene.remove(master)
    assert (scene.reconcile(5)["restarts"], scene.created) == (1, ["a-1-0"])
    end(worker, 143)
    for pod in scene.start():
        end(pod, 1)
    status = scene.reconcile(5)
    assert (status["state"], status["output"], scene.created) == ("Failed", output, ["a-1-0", "a-1-1"])


def test_the_deadline_counts_running_time_over_retries(scene: Scene) -> None:
    scene.submit(retries=5, deadlineSeconds=100)
    scene.reconcile()
    scene.reconcile(1000)
    for pod in scene.start():
        end(pod, 1)
    scene.reconcile(60)
    scene.start()
    assert scene.reconcile(39)["state"] == "Running"
    assert "deadline" in scene.reconcile(1)["message"]
    assert scene.jobs() == []


def after_the_master(scene: Scene, **spec: Any) -> Object:
    """Returns the worker of a job that the operator calls done."""
    scene.submit(**spec)
    master, worker = scene.start()
    end(master, 0)
    scene.conclude("Succeeded")
    assert scene.reconcile()["state"] == "Running"
    scene.remove(master)
    return worker


@pytest.mark.parametrize(("status", "state"), [(0, "Succeeded"), (1, "Failed")])
def test_a_worker_may_outlive_the_master_for_days_and_decides_the_run(scene: Scene, status: int, state: str) -> None:
    worker = after_the_master(scene)
    assert (scene.reconcile(3 * 86400)["state"], scene.all("Pod")) == ("Running", [worker])
    end(worker, status)
    assert scene.reconcile()["state"] == state


def test_a_worker_that_is_removed_after_the_master_restarts_the_run(scene: Scene) -> None:
    scene.remove(after_the_master(scene))
    assert (scene.reconcile()["state"], scene.reconcile()["restarts"]) == ("Pending", 1)


def test_the_deadline_still_holds_after_the_master(scene: Scene) -> None:
    after_the_master(scene, deadlineSeconds=100)
    assert scene.reconcile(100)["cause"] == "deadline"


@pytest.mark.parametrize("was_made", [True, False])
def test_a_worker_that_never_ran_fails_the_run(scene: Scene, was_made: bool) -> None:
    scene.submit()
    scene.reconcile()
    master, worker = scene.start_pods(scene.jobs()[0])
    worker["status"] = {"initContainerStatuses": [{"name": "init-pytorch", "state": {"running": {}}}]}
    if not was_made:
        scene.remove(worker)
    end(master, 0)
    scene.conclude("Succeeded")
    status = scene.reconcile(60)
    assert (status["state"], status["cause"], "never ran" in status["message"]) == ("Failed", "never-joined", True)


def test_a_failed_tries_results_are_not_the_runs(scene: Scene) -> None:
    scene.submit(retries=1)
    pods = scene.start()
    scene.logs["a-1-0-master-0"] = stamped("trainyard-result accuracy=0.11", "trainyard-metric loss=9")
    assert scene.reconcile()["results"] == {"accuracy": 0.11}
    for pod in pods:
        end(pod, 1)
    scene.reconcile()
    scene.logs["a-1-1-master-0"] = stamped("trainyard-result second=1")
    for pod in scene.start():
        end(pod, 0)
    status = scene.reconcile()
    assert (status["state"], status["results"], "metrics" in status) == ("Succeeded", {"second": 1}, False)


def test_a_run_that_dropped_files_has_not_succeeded_and_is_not_trained_again(scene: Scene) -> None:
    scene.submit(retries=2)
    master, worker = scene.start()
    end(master, 0, message='{"cause": "not-kept", "message": "model.pt could not be kept."}')
    end(worker, 0)
    status = scene.reconcile()
    assert (status["state"], status["cause"], scene.created) == ("Failed", "not-kept", ["a-1-0"])


@pytest.mark.parametrize(
    ("states", "running", "ended"),
    [
        ([("joined", 4), ("joined", 4)], None, None),
        ([("alone", 0), ("alone", 0)], "have not formed a group so far", "never formed a group, so each worked alone"),
        ([("joining", 0), ("alone", 0)], "the others wait for a-1-0-worker-0", "never formed a group"),
        ([("joining", 0), ("joining", 0)], "they wait to meet", "never formed a group"),
        ([("joined", 2), ("joined", 2)], "a group of 2, and the run has 4", "a group of 2, and the run has 4"),
    ],
)
def test_ranks_that_are_not_one_group_are_reported(scene: Scene, states: Any, running: Any, ended: Any) -> None:
    scene.submit()
    pods = scene.start()
    for pod, (state, size) in zip(pods, states, strict=True):
        report = f'trainyard-group {{"state": "{state}", "size": {size}, "wanted": [4]}}'
        scene.logs[pod["metadata"]["name"]] = stamped(report)
    said = [scene.reconcile(31).get("group")]
    for pod in pods:
        end(pod, 0)
    said.append(scene.reconcile().get("group"))
    assert [
        wanted in text if wanted else text is None for wanted, text in zip((running, ended), said, strict=True)
    ] == [True] * 2


def test_a_volume_that_refuses_the_run_is_passed_over_at_no_cost(scene: Scene, monkeypatch: Any) -> None:
    monkeypatch.setenv(SETTINGS_VARIABLE, '{"sharedVolumes": {"trainyard": ["gone", "single", "sets", "home"]}}')
    for name, mode in {"single": "ReadWriteOnce", "sets": "ReadWriteMany", "home": "ReadWriteMany"}.items():
        scene.add(VOLUME_CLAIM.new(name, "trainyard", spec={"accessModes": [mode]}))
    scene.submit()
    assert scene.reconcile()["files"] == {"volume": "sets", "folder": ".trainyard/runs/a/1-20260101-000000"}
    for pod in scene.start_pods(scene.jobs()[0]):
        refused = {"name": "trainyard", "state": {"terminated": {"exitCode": 73}}}
        pod["status"] = {"phase": "Failed", "initContainerStatuses": [refused]}
    status = scene.reconcile()
    assert (status["files"]["volume"], status["retry"], scene.created) == ("home", 0, ["a-1-0", "a-1-1"])


def test_a_pod_is_told_which_of_its_folders_must_reach_a_disk(scene: Scene) -> None:
    volumes = {"models": "/$(HOME)", "sets": {"path": "/sets", "read_only": True}}
    scene.submit(job=scene.job(volumes=volumes), protocol=3)
    pod = scene.start()[0]["spec"]
    variables = {each["name"]: each.get("value") for each in pod["initContainers"][0]["env"]}
    assert json.loads(variables[TRY_VARIABLE])["writable"] == ["/$$(HOME)"]
    assert STORE_VARIABLE in variables


@pytest.mark.parametrize("link", [{}, {"inputs": {"FROM": "a"}}])
def test_runs_after_one_that_was_started_again_rest_on_old_input(scene: Scene, link: Any) -> None:
    scene.submit(output={"volume": "data", "folder": "runs/a"})
    scene.submit("b", after=["a"], job=scene.job("b", volumes={"data": "/d"}), **link)
    scene.submit("c", after=["b"])

    def finish(name: str) -> None:
        scene.reconcile(60, name)
        for pod in scene.start_pods(next(job for job in scene.jobs()[::-1] if job["metadata"]["name"][0] == name)):
            end(pod, 0)
        assert scene.reconcile(1, name)["state"] == "Succeeded"

    def stale() -> list[str]:
        return sorted(stale_runs({name: scene.run(name) for name in "abc"}))

    for name in "abc":
        finish(name)
    seen = [stale()]
    for name in "abc":
        scene.run(name)["spec"]["attempt"] = 2
        seen.append(stale())
        finish(name)
        assert stale() == seen[-1]
    assert seen == [[], ["b", "c"], ["c"], []]


@pytest.mark.parametrize(("code", "state"), [(500, "Pending"), (422, "Failed")])
def test_a_refused_job_fails_the_run_unless_the_refusal_may_pass(scene: Scene, code: int, state: str) -> None:
    scene.submit()
    scene.refusal = code, "the webhook says so"
    status = scene.reconcile()
    assert status["state"] == state
    assert "the webhook says so" in status["message"]


def test_a_suspension_costs_no_retry_and_no_running_time(scene: Scene) -> None:
    scene.submit(deadlineSeconds=100, output={"volume": "data", "folder": "runs/a"})
    pods, output = scene.start(), scene.reconcile()["output"]
    scene.run()["spec"]["suspend"] = True
    assert (scene.reconcile(60)["state"], scene.jobs()) == ("Suspended", [])
    scene.run()["spec"]["suspend"] = False
    scene.reconcile(5000)
    assert scene.created == ["a-1-0"]  # the old ranks may still be writing their checkpoint
    for pod in pods:
        end(pod, 0)
    scene.start()
    status = scene.reconcile(39)
    assert (status["state"], status["retry"], status["output"]) == ("Running", 0, output)
    assert scene.reconcile(1)["cause"] == "deadline"


def test_a_held_failure_keeps_its_pods_for_its_time_only(scene: Scene) -> None:
    scene.submit(holdSeconds=600)
    scene.start()
    scene.logs["a-1-0-worker-0"] = stamped("KeyError", "trainyard-held 3")
    scene.reconcile()
    status = scene.reconcile(FAILURE_SETTLING_SECONDS)
    assert (status["state"], status["lastLines"]) == ("Failed", ["KeyError"])
    assert "node rank 1, on node1) failed first: exit status 3" in status["message"]
    scene.reconcile(599)
    assert len(scene.jobs()) == 1
    scene.reconcile(1)
    assert scene.jobs() == []


def test_a_retry_does_not_wait_for_ever_for_a_pod_on_a_lost_host(scene: Scene) -> None:
    scene.submit(retries=1)
    master, worker = scene.start()
    scene.add_node("node1", ready="Unknown")
    assert scene.reconcile(200)["state"] == "Running"  # it may be training still, and only its kubelet be away
    worker["metadata"]["deletionTimestamp"] = "2026-01-01T00:06:00Z"
    assert "node1 stopped answering" in scene.reconcile(130)["lastFailure"]
    end(master, 143)
    scene.reconcile(30)
    assert scene.created == ["a-1-0"]
    scene.reconcile(1)
    assert scene.created == ["a-1-0", "a-1-1"]


def test_an_elastic_run_outlives_a_pod(scene: Scene) -> None:
    scene.submit(job=scene.job(elastic={}, nodes=3))
    first, second, third = scene.start()
    scene.remove(third)
    end(second, 1)
    assert scene.reconcile(60)["state"] == "Running"
    end(first, 0)
    end(second, 0)
    scene.conclude("Succeeded")
    assert scene.reconcile()["state"] == "Succeeded"


@pytest.mark.parametrize("replacing", [{"elastic": {}}, {"restart": "OnFailure"}])
@pytest.mark.parametrize("is_seen_ending", [True, False])
def test_no_pod_takes_the_place_of_one_that_may_still_write(scene: Scene, replacing, is_seen_ending) -> None:
    scene.submit(job=scene.job(**replacing), protocol=1)
    first, second = scene.start()
    scene.add_node("node1", ready="Unknown")
    if is_seen_ending:
        second["metadata"]["deletionTimestamp"] = "2026-01-01T00:06:00Z"
    else:
        scene.remove(second)
    assert "node1 stopped answering" in scene.reconcile(60)["lastFailure"]
    scene.remove(first)
    status = scene.reconcile(1)
    assert (len(scene.created), len(set(status["folders"])), status["retry"]) == (2, 2, 0)


@pytest.mark.parametrize(("framework", "roles"), [("mpi", {}), ("tensorflow", {"ps": {}}), ("paddle", {"master": {}})])
def test_pods_that_only_serve_are_ended_with_the_run(scene: Scene, framework: str, roles: Object) -> None:
    scene.submit(job=scene.job(framework=framework, roles=roles))
    pods = scene.start()
    for pod in pods[-1:] if framework == "mpi" else pods[:-1]:
        end(pod, 0)
    assert (scene.reconcile()["state"], scene.jobs()) == ("Succeeded", [])


def test_a_new_attempt_of_another_framework_ends_the_job_of_the_last(scene: Scene) -> None:
    scene.submit()
    scene.reconcile()
    scene.run()["spec"] |= {"attempt": 2, "job": scene.job(framework="batch")}
    scene.reconcile()
    assert [job["kind"] for job in scene.jobs()] == ["Job"]


def test_a_job_with_the_runs_own_name_is_never_taken_for_the_next_try(scene: Scene) -> None:
    scene.submit(keepsName=True, retries=1)
    pods = scene.start()
    for pod in pods:
        end(pod, 1)
    assert (scene.reconcile()["retry"], scene.created) == (1, ["a"])
    for pod in pods:
        scene.remove(pod)
    scene.start()
    assert scene.created == ["a", "a"]


def test_a_run_is_told_where_the_output_of_an_earlier_one_is(scene: Scene) -> None:
    scene.submit(output={"volume": "data", "folder": "runs/a"})
    scene.submit("b", after=["a"], inputs={"FROM": "a"}, job=scene.job("b", volumes={"data": "/d"}))
    for pod in scene.start():
        end(pod, 0)
    scene.reconcile()
    scene.reconcile(name="b")
    container = scene.jobs()[-1]["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]
    assert {"name": "FROM", "value": "/d/runs/a/1-20260101-000000"} in container["env"]


def test_a_steady_run_is_left_alone_but_not_past_its_deadline(scene: Scene) -> None:
    def rest(later: int) -> dict[Lane, float]:
        return next_checks(StatusWriter(scene.kube, scene.run(), START + timedelta(seconds=later)))

    scene.submit(deadlineSeconds=100)
    scene.reconcile()
    assert rest(0) == {Lane.WAITING: SOON_SECONDS}
    pods = scene.start()
    assert rest(0) == {Lane.STEADY: STEADY_SECONDS, Lane.PROMPT: 100}
    assert [rest(97)[Lane.PROMPT], rest(101)[Lane.PROMPT]] == [3, SOON_SECONDS]
    end(pods[1], 1)
    scene.reconcile()
    assert rest(0) == {Lane.ENDING: SOON_SECONDS}


@pytest.mark.parametrize(("hosts_with_image", "pulls_early"), [(2, True), (3, False)])
def test_a_worker_pulls_early_only_if_a_host_lacks_the_image(
    scene: Scene, hosts_with_image: int, pulls_early: bool
) -> None:
    for node in [each for each in scene.objects.values() if each["kind"] == "Node"][:hosts_with_image]:
        node["status"]["images"] = [{"names": ["a/b@sha256:0", "a/b"]}]
    scene.submit()
    scene.reconcile()
    pod = scene.jobs()[0]["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]
    assert ("trainyard-pull" in [each["name"] for each in pod["initContainers"]]) == pulls_early


def test_a_job_that_is_deleted_between_two_listings_is_not_tried_again(scene: Scene, monkeypatch: Any) -> None:
    scene.submit(retries=3)
    scene.start()
    find = scene.kube.find

    def deleting_first(kind, *words, **options):
        if kind.name == "Pod":
            for value in scene.jobs() + scene.all("Pod"):
                scene.remove(value)
        return find(kind, *words, **options)

    monkeypatch.setattr(scene.kube, "find", deleting_first)
    assert ("job was deleted" in scene.reconcile()["message"], scene.created) == (True, ["a-1-0"])


def test_a_rank_of_xgboost_is_blamed_though_its_peer_printed_an_error_first(scene: Scene) -> None:
    scene.submit()
    pods, traceback = scene.start(), "Traceback (most recent call last):"
    scene.logs["a-1-0-master-0"] = stamped(traceback, "- [allreduce.cc:135|05:52:49]: Ring Allreduce failed.")
    scene.logs["a-1-0-worker-0"] = stamped(traceback, "ArithmeticError", second=2)
    for pod in pods:
        end(pod, 1)
    assert scene.reconcile()["lastLines"][-1] == "ArithmeticError"
