"""Adds the cluster's own settings to a job. What the run says itself comes first."""

import json
import os

from trainyard.job_kinds import pod_sets
from trainyard.kube.kinds import Object
from trainyard.run_api import REPOSITORY, SITE_VARIABLE, SiteSettings, rehomed


def with_site_settings(job: Object) -> Object:
    site: SiteSettings = json.loads(os.environ.get(SITE_VARIABLE, "{}"))
    if not site:
        return job
    job = rehomed(job, site.get("repository", REPOSITORY))
    variables = dict(site.get("variables", {}))
    # Ranks call the first pod of each role by its bare name, which no suffix can match.
    leads = "".join(f",{job['metadata']['name']}-{each.role}-0" for each in pod_sets(job))
    variables |= {name: value + leads for name, value in variables.items() if name.lower() == "no_proxy"}
    for each in pod_sets(job):
        pod = each.template["spec"]
        mounts = []
        for number, (path, source) in enumerate(site.get("hostFiles", {}).items()):
            name = f"trainyard-site-{number}"
            pod.setdefault("volumes", []).append({"name": name, "hostPath": {"path": source, "type": "File"}})
            mounts.append({"name": name, "mountPath": path, "readOnly": True})
        for container in (*pod.get("initContainers", []), *pod["containers"]):
            own = {entry["name"].lower() for entry in container.setdefault("env", [])}
            container["env"] += [
                {"name": name, "value": value} for name, value in variables.items() if name.lower() not in own
            ]
            container.setdefault("volumeMounts", []).extend(mounts)
    return job
