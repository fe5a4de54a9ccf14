import pytest

from tests.lab.training import ON_TWO_HOSTS, Trainer, assert_one_model


@pytest.mark.parametrize(
    ("model", "gpus", "parallel"),
    [
        ("bert", 1, {"data": 2}),
        ("gpt2", 1, {"data": 2}),
        ("bert", 2, {"data": 2, "tensor": 2}),
        ("gpt2", 2, {"data": 1, "tensor": 2, "pipeline": 2}),
    ],
)
def test_pre_training(trainer: Trainer, model: str, gpus: int, parallel: dict[str, int]) -> None:
    declared = {"job": "libai", "params": {"model": model}, "gpus": gpus, "parallel": parallel}
    run = trainer.train(model=declared | ON_TWO_HOSTS)["model"]
    assert_one_model(run, ranks=2 * gpus, parts=parallel["data"], fall=0.8)
    assert (run["results"]["copies"], "weights.npz" in trainer.saved_by(run)) == (parallel["data"], True)


def test_a_rank_that_raises_ends_the_run(trainer: Trainer) -> None:
    trainer.assert_a_raising_rank_ends_all("libai", "train_libai.py", framework="oneflow")
