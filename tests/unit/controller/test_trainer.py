from pathlib import Path
from typing import Any

import pytest

from tests.unit.client.test_teams import RUN, loaded
from tests.unit.scene import Scene
from trainyard.client.observe.render import objects_of
from trainyard.common.api.settings import SETTINGS_VARIABLE
from trainyard.spec.loading.problems import StackError

TRAINER = {"operator": "trainer"}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"framework": "paddle"}, "paddle does not run on Trainer v2"),
        ({"launch": "once"}, "`once` does not run"),
        ({"nodes": 2, "elastic": {"min_nodes": 1}}, "elastic: does not work"),
        ({"roles": {"master": {"restart": "OnFailure"}}}, "restart: does not work"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(tmp_path: Path, settings: dict[str, Any], said: str) -> None:
    with pytest.raises(StackError, match=said):
        loaded(tmp_path, cluster=TRAINER, runs={"a": RUN | settings})


def test_every_pod_is_told_where_the_master_is_and_which_it_is(tmp_path: Path) -> None:
    run = RUN | {"framework": "oneflow", "command": ["python", "a.py"], "nodes": 3, "gpus": 2, "env": {"RANK": "9"}}
    runtime, job = objects_of(loaded(tmp_path, cluster=TRAINER, runs={"a": run}))
    assert job["spec"]["runtimeRef"]["name"] == runtime["metadata"]["name"]
    master, workers = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    assert (master["replicas"], workers["replicas"]) == (1, 2)
    entries = workers["template"]["spec"]["template"]["spec"]["containers"][0]["env"]
    told = {each["name"]: each.get("value") or each["valueFrom"]["fieldRef"]["fieldPath"] for each in entries}
    assert (told["MASTER_ADDR"], told["WORLD_SIZE"], len(told)) == ("a-1-0-master-0-0.a-1-0", "6", len(entries))
    assert (told["RANK"][-18:], told["TRAINYARD_POD"][-11:]) == ("job-global-index']", "job-index']")


def test_a_switch_leaves_a_try_alone(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (scene := Scene(tmp_path)).submit()
    scene.start()
    monkeypatch.setenv(SETTINGS_VARIABLE, '{"trainer": true}')
    scene.submit("b")
    scene.reconcile(name="b")
    monkeypatch.delenv(SETTINGS_VARIABLE)
    assert (scene.reconcile()["state"], scene.reconcile(name="b")["onTrainer"]) == ("Running", True)
    assert [job["kind"] for job in scene.jobs()] == ["PyTorchJob", "TrainJob"]
