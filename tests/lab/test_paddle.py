import pytest

from tests.lab.training import ON_TWO_HOSTS, Trainer, assert_one_model, ranks_of
from tests.workspace import eventually

SHARD = {"volume": "data", "folder": "slots"}


def test_a_plain_job_with_its_data_in_the_image_and_its_model_on_a_host_path(trainer: Trainer) -> None:
    trainer.declare("hosts", node3={})
    trainer.declare("volumes", models={"kind": "hostpath", "hosts": ["node2"], "path": "/srv/models"})
    run = trainer.train(alone={"job": "paddle_single", "output": "models"})["alone"]
    assert_one_model(run, ranks=1)
    assert "model.pdparams" in trainer.ssh("node2", f"ls /srv/models/{run['output']['folder']}")
    assert len(trainer.kubectl("get", "jobs")["items"]) == 1


def test_collective_training(trainer: Trainer) -> None:
    assert_one_model(trainer.train(ring={"job": "paddle", "gpus": 2} | ON_TWO_HOSTS)["ring"], ranks=4)


@pytest.mark.parametrize(("servers", "local_copy"), [(1, False), (2, True)])
def test_servers_and_trainers_on_shards_of_moosefs(trainer: Trainer, servers: int, local_copy: bool) -> None:
    params = {"volume": "data", "servers": servers, "local_copy": local_copy}
    steps = {"train": {"output": "data", "spread": servers == 1}}
    run = trainer.train(slots={"job": "paddle_servers", "params": params, "steps": steps})["slots-train"]
    ranks = ranks_of(run)
    assert (len(run["pods"]), len({each["data"] for each in ranks})) == (2 + servers, 2)
    # Trainers only read their weights from the servers, so a loss that falls has fallen there.
    assert all(last < first / 10 for first, last in (each["loss"] for each in ranks)), ranks
    assert run["results"]["threads"] == max(1, int(trainer.ssh("node2", "nproc")) - 1)
    eventually(lambda: not trainer.kubectl("get", "pods", "--field-selector=status.phase=Running")["items"])


def test_a_rank_that_raises_ends_the_run(trainer: Trainer) -> None:
    trainer.assert_a_raising_rank_ends_all("paddle", "train_paddle.py")


def test_a_trainer_that_raises_ends_the_servers_too(trainer: Trainer) -> None:
    with_server = {"roles": {"master": {}}, "shard": SHARD, "spread": False}
    trainer.assert_a_raising_rank_ends_all("paddle", "train_paddle_servers.py", **with_server)


def test_one_two_and_three_nodes_train_the_same_model(trainer: Trainer) -> None:
    runs = trainer.train(scaling={"job": "paddle_scaling", "output": "data"})
    assert_one_model(runs["scaling-on-3"], ranks=3)
    alone, *others = runs["scaling-plot"]["results"]["losses"].values()
    assert others == pytest.approx([alone] * 2, rel=0.01)
    assert trainer.saved_by(runs["scaling-plot"]) == ["scaling.png"]
