"""Trains Angel's DeepFM on rows in libsvm's format. Its `output` must be an `hdfs` volume with YARN."""

from pydantic import PositiveFloat, PositiveInt

from trainyard.spec import Options, RunSpec
from trainyard.spec.libsvm import Libsvm
from trainyard.spec.run_options import Containers


class Train(Options):
    epochs: PositiveInt = 2
    batches: PositiveInt = 10
    """In each epoch."""
    rank: PositiveInt = 8
    learning_rate: PositiveFloat = 0.02


_DATA, _TRAIN = Libsvm(), Train()


def declare(data: Libsvm = _DATA, train: Train = _TRAIN) -> dict[str, RunSpec]:
    settings = {
        "feature.index.range": data.features,
        "fm.field.num": data.fields,
        "fm.rank": train.rank,
        "learn.rate": train.learning_rate,
        "epoch.num": train.epochs,
        "batch.sample.ratio": 1 / (train.batches + 0.5),  # Angel rounds its inverse down
    }
    return {
        "data": data.step(),
        "train": RunSpec(
            framework="angel",
            application="/opt/conda/angel/deepfm.jar",
            main_class="trainyard.DeepFm",
            args=["${DATA}", "${TRAINYARD_OUTPUT}/model", *(f"ml.{key}={value}" for key, value in settings.items())],
            inputs={"DATA": "data"},
            executors=Containers(count=2),
        ),
    }
