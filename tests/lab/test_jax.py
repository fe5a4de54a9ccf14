from tests.lab.training import ON_TWO_HOSTS, Trainer, assert_one_model


def test_two_processes_fit_one_line(trainer: Trainer) -> None:
    run = trainer.train(line={"job": "jax"} | ON_TWO_HOSTS)["line"]
    assert_one_model(run, ranks=2)
    assert "slopes.npy" in trainer.saved_by(run)


def test_a_rank_that_raises_ends_the_run(trainer: Trainer) -> None:
    trainer.assert_a_raising_rank_ends_all("jax", "train_jax.py")
