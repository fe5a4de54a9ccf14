"""Checks the parts of a job that the import reads. Everything else is carried over unread."""

from typing import Any

from pydantic import BaseModel, Field, StrictInt, ValidationError

from trainyard.common.api.job_kinds import JOB_KINDS
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.problems import KeyPath, findings_of, key_text


class _Metadata(BaseModel):
    name: str = ""
    generate_name: str = Field("", alias="generateName")
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Container(BaseModel):
    name: str
    image: str
    env: list[dict[str, Any]] = []
    resources: dict[str, dict[str, Any] | list[Any]] = {}


class _Pod(BaseModel):
    containers: list[_Container] = Field(min_length=1)


class _Template(BaseModel):
    metadata: _Metadata = _Metadata()
    spec: _Pod


class _Replicas(BaseModel):
    replicas: StrictInt = Field(1, ge=0)
    template: _Template


class _Selector(BaseModel):
    match_labels: dict[str, str] = Field({}, alias="matchLabels")


class _Spec(BaseModel):
    selector: _Selector = _Selector()
    run_policy: dict[str, Any] = Field({}, alias="runPolicy")
    elastic_policy: dict[str, Any] = Field({}, alias="elasticPolicy")
    parallelism: StrictInt = 1
    completions: StrictInt = 1


class _Job(BaseModel):
    metadata: _Metadata
    spec: _Spec


def framework_of(value: dict[str, Any]) -> str | None:
    """Returns a job's framework, or None for an object that is not a job. Raises if the job cannot be imported."""
    kind, version = value["kind"], value["apiVersion"]
    for framework, known in JOB_KINDS.items():
        if (known.name, known.api_version) == (kind, version):
            return framework
    if kind == "MPIJob" and version == "kubeflow.org/v2beta1":
        raise TrainyardError(
            f"it is a {version} MPIJob, for the separate mpi-operator, which starts ranks over SSH. "
            "Declare it anew with `framework: mpi`, its image, and the launcher's command."
        )
    if wanted := next((each.api_version for each in JOB_KINDS.values() if each.name == kind), None):
        raise TrainyardError(f"its apiVersion is {version}, and only {wanted} can run here. Convert it to that first.")
    if kind == "CronJob":
        raise TrainyardError("a run has no schedule. Import the output of `kubectl create job --from=cronjob/NAME`.")
    if kind.endswith(("Job", "JobSet", "Application")):
        kinds = ", ".join(each.name for each in JOB_KINDS.values())
        raise TrainyardError(f"{version} {kind} is not a kind that can be imported. These are: {kinds}.")
    return None


def require_shape(job: dict[str, Any], framework: str) -> None:
    """Raises unless the job has the metadata, pod templates and containers that the conversion reads."""
    _require(_Job, job, ())
    if framework == "batch":
        return _require(_Template, job["spec"].get("template"), ("spec", "template"))
    key = JOB_KINDS[framework].replicas_key
    by_role = job["spec"].get(key)
    if not isinstance(by_role, dict) or not by_role:
        raise TrainyardError(f"spec.{key} is missing or empty, so it has no pods.")
    for role, replicas in by_role.items():
        _require(_Replicas, replicas, ("spec", key, role))
    return None


def _require(model: type[BaseModel], value: object, path: KeyPath) -> None:
    try:
        model.model_validate(value)
    except ValidationError as error:
        found = (f"{key_text(path + below)} {message}" for below, message in findings_of(error, model))
        raise TrainyardError(" ".join(found)) from None
