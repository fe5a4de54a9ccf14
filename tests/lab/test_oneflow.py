import pytest

from tests.lab.training import ON_TWO_HOSTS, Trainer, assert_one_model


@pytest.mark.parametrize("processes", [1, 2])
def test_global_tensors_and_data_parallel_training(trainer: Trainer, processes: int) -> None:
    run = trainer.train(line={"job": "oneflow", "gpus": processes, "nccl": {"disable_ib": True}} | ON_TWO_HOSTS)["line"]
    assert_one_model(run, ranks=2 * processes)
    results = run["results"]
    assert (results["product_error"] < 1e-4, results["nodes"], results["rdma"]) == (True, 2, False)


def test_one_pod_with_its_workspace_on_a_host_path(trainer: Trainer) -> None:
    trainer.declare("volumes", workspace={"kind": "hostpath", "hosts": ["node2"], "path": "/srv/workspace"})
    run = trainer.train(alone={"job": "oneflow", "processes": 2, "output": "workspace"})["alone"]
    assert_one_model(run, ranks=2)
    assert "model" in trainer.ssh("node2", f"ls /srv/workspace/{run['output']['folder']}")


def test_a_rank_that_raises_ends_the_run(trainer: Trainer) -> None:
    trainer.assert_a_raising_rank_ends_all("oneflow", "train_oneflow.py")
