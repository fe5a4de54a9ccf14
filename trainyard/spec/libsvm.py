"""For job modules: the step that checks rows in libsvm's format, and puts them into HDFS."""

from typing import Annotated

from pydantic import Field, PositiveInt

from trainyard.spec.options import Options
from trainyard.spec.run import RunSpec


class Libsvm(Options):
    source: str | None = None
    """A file or a folder, as the pod sees it. Default: made-up rows."""
    fields: PositiveInt = 13
    """The pairs on each line."""
    features: PositiveInt = 130
    """One more than the highest index."""
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.2

    def step(self) -> RunSpec:
        """Returns the batch run that checks the rows and puts them into HDFS."""
        command = ["python", "libsvm.py", *self.options()]
        return RunSpec(framework="batch", image="spark", code="../angel", command=command)
