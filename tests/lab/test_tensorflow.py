from tests.lab.metal import on
from tests.lab.training import ON_TWO_HOSTS, Trainer, assert_one_model, ranks_of
from tests.workspace import eventually


def test_mirrored_workers_fit_one_line(trainer: Trainer) -> None:
    assert_one_model(trainer.train(mirrored={"job": "tensorflow"} | ON_TWO_HOSTS)["mirrored"], ranks=2)


def test_a_server_holds_the_weights_and_ends_with_the_chief(trainer: Trainer) -> None:
    roles = {"ps": {"pod": on("node1")}, "worker": {"pod": on("node2")}}
    run = trainer.train(served={"job": "tensorflow", "params": {"servers": 1}, "nodes": 2, "roles": roles})["served"]
    (first, last), results = ranks_of(run)[0]["loss"], run["results"]
    assert (last < first / 10, "/job:ps/" in results["held_by"], results["part-0"] != results["part-1"]) == (True,) * 3
    assert len({pod["node"] for pod in run["pods"]}) >= 2
    eventually(lambda: not trainer.kubectl("get", "pods", "--field-selector=status.phase=Running")["items"])


def test_a_rank_that_raises_ends_the_run(trainer: Trainer) -> None:
    trainer.assert_a_raising_rank_ends_all("tensorflow", "train_tensorflow.py")
