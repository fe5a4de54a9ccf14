"""Writes a run, its code and its secrets to the cluster."""

import base64
from collections.abc import Mapping

from trainyard.errors import TrainyardError
from trainyard.frameworks.pod import CODE_FILE, secret_name
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import CONFIG_MAP, RUN, SECRET, Object, owner_reference
from trainyard.run_api import RUN_LABEL, Spec
from trainyard.runs.declaration import Declaration, code_object
from trainyard.spec.code import snapshot
from trainyard.spec.project import Project


def submit(kube: Kube, declared: Declaration, live: Object | None, secrets: Mapping[str, str]) -> Object:
    """Starts a new attempt. Refused with a conflict if `live` is no longer what the cluster has."""
    _check_job(kube, declared)
    spec: Spec = {
        "owner": declared.owner,
        "attempt": live["spec"]["attempt"] + 1 if live else 1,
        "fingerprint": declared.fingerprint,
        "codeDigest": declared.code_digest,
        "job": declared.job,
        "after": declared.after,
        "retries": declared.retries,
        "deadlineSeconds": declared.deadline_seconds,
    }
    if declared.output:
        spec["output"] = declared.output
    # They must be there before the pods, and can name their owner only once it exists.
    companions = [kube.apply(each) for each in [*_code(declared), *_secrets(declared, secrets)]]
    run = (
        kube.replace(live | {"spec": spec})
        if live
        else kube.create(RUN.new(declared.name, declared.namespace, spec=spec))
    )
    for each in companions:
        _give_to(kube, run, each)
    if live and live["spec"]["codeDigest"] not in ("", declared.code_digest):
        kube.delete(CONFIG_MAP.new(code_object(declared.name, live["spec"]["codeDigest"]), declared.namespace))
    return run


def adjust(kube: Kube, declared: Declaration, live: Object, secrets: Mapping[str, str]) -> Object:
    """Pods that have started keep the secrets that they started with."""
    for each in _secrets(declared, secrets):
        _give_to(kube, live, kube.apply(each))
    return kube.merge(live, {"spec": {"retries": declared.retries, "deadlineSeconds": declared.deadline_seconds}})


def _check_job(kube: Kube, declared: Declaration) -> None:
    """A misspelt key in `pod:` would otherwise cost the last attempt its place."""
    try:
        kube.require(RUN)
        kube.create(
            declared.job | {"metadata": {"name": "trainyard-check", "namespace": declared.namespace}}, dry_run=True
        )
    except KubeError as error:
        if error.code == 404:
            raise TrainyardError(
                f"The cluster lacks the namespace {declared.namespace}, or was not built by trainyard ({error}). "
                "Check `namespace` and `kubeconfig` under `trainyard:cluster`."
            ) from None
        if error.may_pass:
            raise
        raise TrainyardError(f"The cluster refuses the job of {declared.name}: {error}") from None


def _give_to(kube: Kube, run: Object, companion: Object) -> None:
    kube.merge(companion, {"metadata": {"ownerReferences": [owner_reference(run)]}})


def _code(declared: Declaration) -> list[Object]:
    if not declared.code_digest:
        return []
    code = snapshot(Project.current().root / declared.code_folder)
    if code.digest != declared.code_digest:
        raise TrainyardError(f"The files in {declared.code_folder} changed while this command ran. Run it again.")
    name, data = code_object(declared.name, code.digest), {CODE_FILE: base64.b64encode(code.packed).decode()}
    return [CONFIG_MAP.new(name, declared.namespace, metadata={"labels": {RUN_LABEL: declared.name}}, binaryData=data)]


def _secrets(declared: Declaration, secrets: Mapping[str, str]) -> list[Object]:
    data = {key: base64.b64encode(value.encode()).decode() for key, value in secrets.items()}
    metadata = {"labels": {RUN_LABEL: declared.name}}
    return [SECRET.new(secret_name(declared.name), declared.namespace, metadata=metadata, data=data)] if data else []
