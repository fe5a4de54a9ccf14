"""From a table to an uploaded model: sample, convert, shuffle, train, and zip and upload. It needs an `output`."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from trainyard.spec import Options, RunSpec
from trainyard.spec.upload import Upload

Share = Annotated[float, Field(gt=0, le=1)]


class Sample(Options):
    source: str | None = None
    """A CSV file as the pod sees it: numbers, with the label last. Default: scikit-learn's digits."""
    share: Share = 1
    seed: int = 0


class Shuffle(Options):
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.2
    seed: int = 0


class Train(Options):
    epochs: PositiveInt = 15
    learning_rate: PositiveFloat = 0.1


_SAMPLE, _SHUFFLE, _TRAIN = Sample(), Shuffle(), Train()


def declare(
    upload: Upload, sample: Sample = _SAMPLE, shuffle: Shuffle = _SHUFFLE, train: Train = _TRAIN
) -> dict[str, RunSpec]:
    def batch(script: str, options: list[str], source: str | None) -> RunSpec:
        inputs = {"INPUT": source} if source else {}
        return RunSpec(
            framework="batch", image="pytorch", code="code", command=["python", script, *options], inputs=inputs
        )

    return {
        "sample": batch("sample.py", sample.options(), None),
        "convert": batch("convert.py", [], "sample"),
        "shuffle": batch("shuffle.py", shuffle.options(), "convert"),
        "train": RunSpec(
            image="pytorch",
            code="../pytorch_ddp/code",
            command=f'python train.py --data="$INPUT" {" ".join(train.options())}',
            inputs={"INPUT": "shuffle"},
            gpus=1,
        ),
        "upload": upload.step("train"),
    }
