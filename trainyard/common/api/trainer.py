"""Converts a PyTorchJob for Kubeflow Trainer v2: into a TrainingRuntime, and a TrainJob that refers to it.

Trainer's `torch` policy gives all pods one template and only torchrun's variables. So each role is a plain
replicated Job here, and its pods get what the training-operator would give them.
"""

import copy

from trainyard.common.api.job_kinds import JOB_KINDS, PodSet, pod_sets, restarts_pods
from trainyard.common.api.run import (
    HELPER_REFERENCE,
    INDEX_LABEL,
    JOBSET_INDEX_LABEL,
    ROLE_LABEL,
    TRY_ANNOTATION,
    wait_for_dns_command,
)
from trainyard.common.kube.kinds import TRAIN_JOB, TRAINING_RUNTIME, Object

_STOCK_PORT = 23456
_NODE_RANK = {"fieldRef": {"fieldPath": "metadata.labels['jobset.sigs.k8s.io/job-global-index']"}}


def unsupported_reason(job: Object) -> str | None:
    """Returns why Trainer v2 cannot run the job, or None. `check` can tell only if the stack sets `operator`."""
    if job["kind"] != "PyTorchJob":
        return f"this cluster has Trainer v2, which runs no {job['kind']}."
    is_as_written = TRY_ANNOTATION in job["metadata"].get("annotations", {})
    if "elasticPolicy" in job["spec"] or restarts_pods(job) or is_as_written:
        return "this cluster has Trainer v2, on which `elastic`, `restart` and `defaults: false` do not work."
    return None


def for_trainer(job: Object) -> tuple[Object, Object]:
    """Returns the TrainingRuntime and the TrainJob that replace a PyTorchJob."""
    sets, name = pod_sets(job), job["metadata"]["name"]
    master = f"{name}-{sets[0].role}-0-0.{name}"
    ports = sets[0].template["spec"]["containers"][0].get("ports", [])
    named = (each["containerPort"] for each in ports if each.get("name") == JOB_KINDS["pytorch"].port_name)
    pods, processes = sum(each.count for each in sets), job["spec"].get("nprocPerNode", "auto")
    rendezvous = {"MASTER_ADDR": master, "MASTER_PORT": str(next(named, _STOCK_PORT))}
    variables = {
        **rendezvous,
        **{f"PET_{key}": value for key, value in rendezvous.items()},
        "WORLD_SIZE": str(pods * (int(processes) if processes.isdecimal() else 1)),
        "PET_NNODES": str(pods),
        "PET_NPROC_PER_NODE": processes,
        "PYTHONUNBUFFERED": "1",
    }
    jobs = [
        {"name": each.role, "replicas": each.count, "template": _single_job(each, variables, each is sets[0])}
        for each in sets
        if each.count
    ]
    runtime = TRAINING_RUNTIME.new(
        name, metadata=job["metadata"], spec={"template": {"spec": {"replicatedJobs": jobs}}}
    )
    reference = {"apiGroup": TRAINING_RUNTIME.api_version.partition("/")[0], "kind": runtime["kind"], "name": name}
    return runtime, TRAIN_JOB.new(name, metadata=job["metadata"], spec={"runtimeRef": reference})


def _single_job(pods: PodSet, variables: dict[str, str], is_first: bool) -> Object:
    """Returns the template of a Job with one pod, since JobSet numbers only Jobs, not pods, across the roles."""
    template, master = copy.deepcopy(pods.template), variables["MASTER_ADDR"]
    template.setdefault("metadata", {}).setdefault("labels", {})[ROLE_LABEL] = pods.role
    pod = template["spec"] | {"restartPolicy": "Never"}
    added: list[Object] = [{"name": name, "value": value} for name, value in variables.items()]
    added += [{"name": name, "valueFrom": copy.deepcopy(_NODE_RANK)} for name in ("RANK", "PET_NODE_RANK")]
    for container in (*pod.get("initContainers", []), *pod["containers"]):
        for entry in container.get("env", []):
            if field := entry.get("valueFrom", {}).get("fieldRef"):
                field["fieldPath"] = field["fieldPath"].replace(INDEX_LABEL, JOBSET_INDEX_LABEL)
            elif entry["name"].lower() == "no_proxy" and "value" in entry:
                entry["value"] += f",{master}"
    for container in pod["containers"]:  # Trainer refuses a name that comes twice
        container["env"] = list({each["name"]: each for each in (*container.get("env", []), *added)}.values())
    if not is_first:
        waiting = {"name": "init-pytorch", "image": HELPER_REFERENCE, "command": wait_for_dns_command(master)}
        pod["initContainers"] = [*pod.get("initContainers", []), waiting]
    return {"spec": {"backoffLimit": 0, "template": template | {"spec": pod}}}
