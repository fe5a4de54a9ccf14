"""Fits a line with JAX, over one array whose rows lie in all pods."""

from pydantic import PositiveInt

from trainyard.spec import RunSpec


def declare(steps: PositiveInt = 40) -> RunSpec:
    command = ["python", "train_jax.py", f"--steps={steps}"]
    return RunSpec(framework="jax", image="jax", code="../frameworks", command=command)
