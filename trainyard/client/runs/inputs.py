"""A declaration as the inputs of a resource, in the form that Pulumi's state holds, apart from the job."""

import json
from typing import Any

from trainyard.client.runs.declaration import Declaration


def to_inputs(declared: Declaration) -> dict[str, Any]:
    """Returns the declaration as three strings, two of them JSON.

    Pulumi's cost grows with the number of values. Its diffs still show the structure inside the JSON.
    """
    rest = dict(vars(declared))
    return {"fingerprint": rest.pop("fingerprint"), "job": json.dumps(rest.pop("job")), "declaration": json.dumps(rest)}


def from_inputs(inputs: dict[str, Any]) -> dict[str, Any]:
    """Returns the inputs with their JSON decoded. In a state of 276991b, a program's run has no JSON."""
    if "declaration" not in inputs:
        return inputs
    decoded: dict[str, Any] = inputs | json.loads(inputs["declaration"])
    decoded |= {"job": json.loads(inputs["job"])} if "job" in inputs else {}
    del decoded["declaration"]
    return decoded
