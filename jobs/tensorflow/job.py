"""Fits a line with TensorFlow: on mirrored workers or, with `servers`, through parameter servers."""

from pydantic import NonNegativeInt, PositiveInt

from trainyard.spec import Role, RunSpec


def declare(steps: PositiveInt = 40, servers: NonNegativeInt = 0) -> RunSpec:
    return RunSpec(
        framework="tensorflow",
        image="tensorflow",
        code="../frameworks",
        command=["python", "train_tensorflow.py", f"--steps={steps}"],
        roles={"chief": Role(gpus=0), "ps": Role(nodes=servers)} if servers else {},
    )
