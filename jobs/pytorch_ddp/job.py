"""Trains a small network on scikit-learn's handwritten digits with DistributedDataParallel."""

from pydantic import PositiveFloat, PositiveInt

from trainyard.spec import RunSpec


def declare(epochs: PositiveInt = 15, learning_rate: PositiveFloat = 0.1) -> RunSpec:
    return RunSpec(
        framework="pytorch",
        image="pytorch",
        code="code",
        command=["python", "train.py", f"--epochs={epochs}", f"--learning-rate={learning_rate}"],
        gpus=1,
    )
