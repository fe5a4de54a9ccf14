"""PaddlePaddle in one pod of a plain Job. The data is in the image, and the model goes to the run's `output`."""

from pydantic import PositiveInt

from trainyard.spec import RunSpec


def declare(steps: PositiveInt = 40) -> RunSpec:
    command = ["python", "train_paddle.py", "--data=/data/table.csv", f"--steps={steps}"]
    return RunSpec(framework="batch", image="paddle-with-data", code="../frameworks", command=command)
