"""PyTorch-On-Angel, from your own build of it. Its `output` must be an `hdfs` volume with YARN."""

from pydantic import PositiveFloat, PositiveInt

from trainyard.spec import Options, RunSpec
from trainyard.spec.libsvm import Libsvm
from trainyard.spec.run_options import Containers


class Model(Options):
    rank: PositiveInt = 8


class Train(Options):
    jar: str
    libraries: str
    """A zip file with the folder `torch-lib`."""
    model: str | None = None
    """A TorchScript file. Default: a DeepFM, which the step `model` writes."""
    epochs: PositiveInt = 5
    batch: PositiveInt = 128
    learning_rate: PositiveFloat = 0.001
    partitions: PositiveInt = 2


_DATA, _MODEL = Libsvm(), Model()


def declare(train: Train, data: Libsvm = _DATA, model: Model = _MODEL) -> dict[str, RunSpec]:
    """Files are named as the pod sees them."""
    sizes = [f"--features={data.features}", f"--fields={data.fields}", *model.options()]
    script = RunSpec(
        framework="batch", image="spark-torch", code="../angel", command=["python", "deepfm_script.py", *sizes]
    )
    settings = {
        "trainInput": "${DATA}/training",
        "batchSize": train.batch,
        "stepSize": train.learning_rate,
        "numEpoch": train.epochs,
        "testRatio": data.held_out,
        "numDataPartitions": train.partitions,
        "angelModelOutputPath": "${TRAINYARD_OUTPUT}/angel",
        "torchOutputModelPath": "${TRAINYARD_OUTPUT}/torch",
    }
    training = RunSpec(
        framework="angel",
        application=train.jar,
        main_class="com.tencent.angel.pytorch.examples.supervised.cluster.RecommendationExample",
        args=[f"{key}:{value}" for key, value in settings.items()],
        files=[train.model or "${MODEL}/deepfm.pt"],
        archives=[f"{train.libraries}#torch"],
        conf={f"spark.{part}.extraLibraryPath": "./torch/torch-lib" for part in ("driver", "executor")},
        inputs={"DATA": "data"} | ({} if train.model else {"MODEL": "model"}),
        executors=Containers(count=2),
    )
    return {"data": data.step()} | ({} if train.model else {"model": script}) | {"train": training}
