"""Reports what the driver and an executor find of the files, archives and jars that a run names."""

import json
import os
from pathlib import Path

from pyspark import SparkContext


def found(_: object = None) -> list:
    names = ["deepfm.pt", "torch/torch-lib/libtorch_angel.so", "extra.jar"]
    is_on_the_path = "./torch/torch-lib" in os.environ["LD_LIBRARY_PATH"].split(":")
    return [name for name in names if Path(name).is_file()] + ["library path"] * is_on_the_path


executor = SparkContext().parallelize([0], 1).map(found).first()
print("trainyard-result", json.dumps({"driver": found(), "executor": executor}))
