"""What cannot be run on Kubeflow Trainer v2. Paths are below the run's own key."""

from collections.abc import Iterator

from trainyard.spec.derive.roles import kind_of
from trainyard.spec.frameworks import FRAMEWORKS
from trainyard.spec.loading.problems import Finding
from trainyard.spec.run import RunSpec

_ADVICE = "or remove `operator: trainer` from `trainyard:cluster`."


def trainer_findings(spec: RunSpec) -> Iterator[Finding]:
    """Yields a finding for each of the run's settings that Trainer v2 does not support."""
    if (kind := kind_of(spec)) == "batch":  # a plain Job needs no operator
        return
    if kind == "mpi" and FRAMEWORKS[spec.framework].job_kind != "mpi":
        yield ("launch",), f"`once` does not run on Trainer v2. Choose another, {_ADVICE}"
    elif kind != "pytorch":
        yield ("framework",), f"{spec.framework} does not run on Trainer v2. Remove the run, {_ADVICE}"
    else:
        restarts = any(each.restart not in (None, "Never") for each in (spec, *spec.roles.values()))
        used = {"elastic": spec.elastic, "restart": restarts, "manifest": spec.manifest, "defaults": not spec.defaults}
        yield from (((key,), f"does not work on Trainer v2. Remove it, {_ADVICE}") for key in used if used[key])
