"""A declaration as the inputs of a resource, in the form that Pulumi's state holds."""

import json
from typing import Any

from trainyard.client.runs.declaration import Declaration


def to_inputs(declared: Declaration) -> dict[str, Any]:
    """As JSON, since Pulumi's cost goes by the number of values. Its diffs still show the structure."""
    rest = dict(vars(declared))
    return {"fingerprint": rest.pop("fingerprint"), "job": json.dumps(rest.pop("job")), "declaration": json.dumps(rest)}


def from_inputs(inputs: dict[str, Any]) -> dict[str, Any]:
    """A stack file's declarations come as JSON. Users' programs give each field by itself."""
    if "declaration" not in inputs:
        return inputs
    decoded = inputs | {"job": json.loads(inputs["job"]), **json.loads(inputs["declaration"])}
    del decoded["declaration"]
    return decoded
