"""Checks a product of global tensors against NumPy, and fits a line with data parallelism."""

from pydantic import PositiveInt

from trainyard.spec import RunSpec


def declare(steps: PositiveInt = 40) -> RunSpec:
    command = ["python", "train_oneflow.py", f"--steps={steps}"]
    return RunSpec(framework="oneflow", image="oneflow", code="../frameworks", command=command)
