"""For job modules: the step that zips another step's output, and uploads it."""

from typing import Annotated

from pydantic import Field

from trainyard.spec.options import Options
from trainyard.spec.run import RunSpec


class Upload(Options):
    url: Annotated[str, Field(pattern=r"^(s3|https?)://[^/@]+/[^?]*[^/?]$")]
    """s3://BUCKET/KEY, or an address that takes a PUT. Credentials go in the step's `env`."""
    endpoint: Annotated[str, Field(pattern=r"^https?://[^@]+$")] | None = None
    """Of an S3 service that is not Amazon's."""

    def step(self, source: str) -> RunSpec:
        """Returns the batch run that uploads the output of the run `source`."""
        command, inputs = ["python", "upload.py", *self.options()], {"INPUT": source}
        return RunSpec(framework="batch", image="upload", code="../pipeline/code", command=command, inputs=inputs)
