"""Boosts trees over rows that stay in their pods."""

from pydantic import PositiveInt

from trainyard.spec import RunSpec


def declare(steps: PositiveInt = 40) -> RunSpec:
    command = ["python", "train_xgboost.py", f"--steps={steps}"]
    return RunSpec(framework="xgboost", image="xgboost", code="../frameworks", command=command)
