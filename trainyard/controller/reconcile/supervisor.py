"""Tells the supervisor in each pod what only the controller knows about the try."""

import copy
import json

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.mounts import claim_mounts
from trainyard.common.api.run import PREPARING_CONTAINER
from trainyard.common.api.store import SOFTWARE_FILE, logs_path, pods_url
from trainyard.common.diagnose.gpus import asks_for_gpus
from trainyard.common.kube.kinds import Object
from trainyard.controller.reconcile.status import StatusWriter
from trainyard.pod.api import TRY_VARIABLE, Try


def with_try_facts(job: Object, writer: StatusWriter) -> Object:
    """Returns the job with a `Try` in the variables of each supervised container and of its init container."""
    job, status = copy.deepcopy(job), writer.status
    required = sum(each.count for each in pod_sets(job) if each.is_required)
    is_counted = job["spec"].get("completions", required) == required
    for pods in pod_sets(job):
        main, others = pods.template["spec"]["containers"][0], pods.template["spec"].get("initContainers", [])
        secrets = [each["name"] for each in main.get("env", []) if "secretKeyRef" in each.get("valueFrom", {})]
        facts = Try(
            name=f"{status['retry']}-{status.get('suspensions', 0)}",
            role=pods.role,
            required=required if pods.is_required and is_counted else 0,
            folders=status.get("folders", []),
            resumes=writer.spec.get("resumes", False),
            secrets=secrets,
            writable=[each["mountPath"] for _, each in claim_mounts(pods.template["spec"]) if not each.get("readOnly")],
            gpus=asks_for_gpus(main),
            hostNetwork=pods.template["spec"].get("hostNetwork", False),
            software=pods_url(f"{logs_path(writer.run['metadata']['uid'], writer.spec['attempt'])}/{SOFTWARE_FILE}"),
        )
        text = json.dumps({key: each for key, each in facts.items() if each})
        variable = {"name": TRY_VARIABLE, "value": text.replace("$", "$$")}  # Kubernetes would fill in `$(NAME)`
        for container in (each for each in others if each["name"] == PREPARING_CONTAINER and "protocol" in writer.spec):
            container.setdefault("env", []).append(variable)
            main.setdefault("env", []).append(variable)
    return job
