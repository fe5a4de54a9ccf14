from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

from tests.unit.fake_cluster import FakeCluster, Object, end, set_state
from trainyard.controller.life import FAILURE_SETTLING_SECONDS, STRAGGLER_SECONDS, Life
from trainyard.frameworks.pod import Setting
from trainyard.frameworks.pytorch import pytorch_job
from trainyard.kube.kinds import RUN
from trainyard.spec import RunSpec

START = datetime(2026, 1, 1, tzinfo=UTC)


class Scene(FakeCluster):
    seconds = 0

    def submit(self, name: str = "a", **spec: Any) -> None:
        job = pytorch_job(RunSpec(command="x", nodes=2), Setting(name, "trainyard", "a/b", "helper", None))
        self.add(
            RUN.new(
                name,
                "trainyard",
                spec={"attempt": 1, "job": job, "after": [], "retries": 0, "deadlineSeconds": 0} | spec,
            )
        )

    def run(self, name: str = "a") -> Object:
        return self.objects[RUN.path("trainyard", name)]

    def look(self, later: int = 0, name: str = "a") -> Any:
        """Each look is by a new controller, which remembers nothing."""
        self.seconds += later
        for _ in range(3):
            Life(
                self.kube, self.kube.get(RUN, name, "trainyard") or {}, START + timedelta(seconds=self.seconds)
            ).advance()
        return self.run(name)["status"]

    def start(self) -> list[Object]:
        self.look()
        pods = self.start_pods(self.all("PyTorchJob")[-1])
        assert self.look()["state"] == "Running"
        return pods

    def conclude(self, verdict: str) -> None:
        condition = {"type": verdict, "status": "True", "lastTransitionTime": f"{START:%Y-%m-%dT%H:%M:%SZ}"}
        self.all("PyTorchJob")[-1]["status"] = {"conditions": [condition]}


@pytest.fixture
def scene() -> Scene:
    return Scene()


def stamped(*lines: str, second: int = 1) -> list[str]:
    return [f"2026-01-01T00:00:0{second}.{index:09}Z {line}" for index, line in enumerate(lines)]


def test_a_finished_run_keeps_its_results_and_never_gets_another_job(scene: Scene) -> None:
    scene.submit(output={"volume": "data", "folder": "runs/a"})
    for pod in scene.start():
        end(pod, 0)
    lines = ['trainyard-result {"loss": 2, "a": NaN}', "trainyard-result {broken}", 'trainyard-result {"loss": 1}']
    scene.logs["a-1-0-master-0"] = stamped(*lines)
    status = scene.look()
    assert (status["state"], status["results"]) == ("Succeeded", {"loss": 1, "a": "NaN"})
    assert status["output"]["folder"] == "runs/a/1-20260101-000000"
    assert "broken" in scene.all("ConfigMap")[0]["data"]["0"]
    for value in scene.all("PyTorchJob") + scene.all("Pod"):
        scene.remove(value)
    assert scene.look(3600) == status
    assert scene.created == ["a-1-0"]


def test_a_job_created_just_before_a_crash_is_adopted(scene: Scene) -> None:
    scene.submit()
    del scene.look()["jobUid"]
    assert "jobUid" in scene.look()
    assert scene.created == ["a-1-0"]


def test_a_job_deleted_under_a_run_ends_it_without_a_retry(scene: Scene) -> None:
    scene.submit(retries=3)
    scene.start()
    scene.remove(scene.all("PyTorchJob")[0])
    assert "job was deleted" in scene.look()["message"]
    assert (scene.created, scene.all("Pod")) == (["a-1-0"], [])


def test_the_rank_that_failed_first_is_blamed_though_heard_of_last(scene: Scene) -> None:
    scene.submit()
    master, worker = scene.start()
    scene.logs["a-1-0-master-0"] = stamped("Traceback (most recent call last):", "Connection closed by peer")
    epilogue = ["E torch/distributed/elastic/multiprocessing/api.py:8] failed (exitcode: 1)", "ChildFailedError"]
    scene.logs["a-1-0-worker-0"] = stamped("Traceback (most recent call last):", "KeyError: 'x'", *epilogue, second=2)
    end(master, 1)
    assert scene.look()["state"] == "Running"
    end(worker, 3)
    status = scene.look(1)
    assert status["message"] == "a-1-0-worker-0 (node rank 1, on node1) failed first: exit status 3."
    assert status["lastLines"][-1] == "KeyError: 'x'"


def test_a_failure_frees_the_gpus_of_the_other_ranks(scene: Scene) -> None:
    scene.submit()
    master, _ = scene.start()
    end(master, 137, reason="OOMKilled")
    scene.conclude("Failed")
    scene.look()
    status = scene.look(FAILURE_SETTLING_SECONDS)
    assert "out of memory" in status["message"]
    assert (status["released"], scene.all("Pod")) == (True, [master])


def test_a_retry_waits_for_every_old_rank_and_keeps_the_output(scene: Scene) -> None:
    scene.submit(retries=1, output={"volume": "data", "folder": "runs/a"})
    master, worker = scene.start()
    output = scene.look()["output"]
    scene.remove(master)
    assert (scene.look(5)["retry"], scene.created) == (1, ["a-1-0"])
    end(worker, 143)
    for pod in scene.start():
        end(pod, 1)
    status = scene.look(5)
    assert (status["state"], status["output"], scene.created) == ("Failed", output, ["a-1-0", "a-1-1"])


def test_the_deadline_counts_running_time_over_retries(scene: Scene) -> None:
    scene.submit(retries=5, deadlineSeconds=100)
    scene.look()
    scene.look(1000)
    for pod in scene.start():
        end(pod, 1)
    scene.look(60)
    scene.start()
    assert scene.look(39)["state"] == "Running"
    assert "deadline" in scene.look(1)["message"]
    assert scene.all("PyTorchJob") == []


def test_workers_may_finish_after_the_master(scene: Scene) -> None:
    scene.submit()
    master, _ = scene.start()
    end(master, 0)
    scene.conclude("Succeeded")
    assert scene.look(STRAGGLER_SECONDS)["state"] == "Running"
    assert scene.look(1)["state"] == "Succeeded"
    assert scene.all("Pod") == [master]


def test_a_run_waits_for_those_before_it(scene: Scene) -> None:
    scene.submit()
    scene.submit("b", after=["a"])
    pods = scene.start()
    assert scene.look(name="b")["state"] == "Waiting"
    for pod in pods:
        end(pod, 0)
    scene.look()
    assert scene.look(name="b")["state"] == "Pending"


def test_stop_holds_for_its_attempt_only(scene: Scene) -> None:
    scene.submit()
    scene.start()
    scene.run()["spec"]["stoppedAttempt"] = 1
    assert scene.look()["state"] == "Stopped"
    scene.run()["spec"]["attempt"] = 2
    assert (scene.look()["state"], scene.created) == ("Pending", ["a-1-0", "a-2-0"])


def test_an_image_that_cannot_be_pulled_is_a_lasting_obstacle(scene: Scene) -> None:
    scene.submit()
    scene.look()
    for pod in scene.start_pods(scene.all("PyTorchJob")[0]):
        set_state(pod, waiting={"reason": "ErrImagePull", "message": "not found"})
    status = scene.look()
    assert (status["stuck"], status["message"]) == (True, "node0 cannot pull the image a/b: not found")
    assert "startedAt" not in status


@pytest.mark.parametrize(("code", "state"), [(500, "Pending"), (422, "Failed")])
def test_a_refused_job_fails_the_run_unless_the_refusal_may_pass(scene: Scene, code: int, state: str) -> None:
    scene.submit()
    scene.refusal = code, "the webhook says so"
    status = scene.look()
    assert status["state"] == state
    assert "the webhook says so" in status["message"]
