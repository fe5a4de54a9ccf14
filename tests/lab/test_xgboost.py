from tests.lab.training import ON_TWO_HOSTS, Trainer, assert_one_model


def test_two_workers_grow_the_same_trees(trainer: Trainer) -> None:
    run = trainer.train(trees={"job": "xgboost"} | ON_TWO_HOSTS)["trees"]
    assert_one_model(run, ranks=2)
    assert "model.json" in trainer.saved_by(run)


def test_a_rank_that_raises_ends_the_run(trainer: Trainer) -> None:
    trainer.assert_a_raising_rank_ends_all("xgboost", "train_xgboost.py")
