"""Trains a small network with PaddlePaddle's collective mode."""

from pydantic import PositiveInt

from trainyard.spec import RunSpec


def declare(steps: PositiveInt = 40) -> RunSpec:
    command = ["python", "train_paddle.py", f"--steps={steps}"]
    return RunSpec(framework="paddle", image="paddle", code="../frameworks", command=command)
