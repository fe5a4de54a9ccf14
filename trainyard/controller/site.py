"""Adds the cluster's own settings to a job. What the run says itself comes first."""

import json
import os
import re

from trainyard.controller.yarn import own_mark
from trainyard.diagnose.nodes import Nodes
from trainyard.job_kinds import pod_sets
from trainyard.kube.kinds import Object
from trainyard.run_api import MARK_VARIABLE, REPOSITORY, claims_of
from trainyard.site_api import SITE_VARIABLE, SiteSettings, rehomed


def own_settings(nodes: Nodes) -> SiteSettings:
    def address(host: re.Match[str]) -> str:
        known = nodes.get(host[1], {}).get("status", {}).get("addresses", [])
        return str(next((each["address"] for each in known if each["type"] == "InternalIP"), host[1]))

    site: SiteSettings = json.loads(re.sub(r"<([-\w]+)>", address, os.environ.get(SITE_VARIABLE, "{}")))
    for volume in site.get("volumes", {}).values():
        if "yarn" in volume:
            volume["variables"][MARK_VARIABLE] = own_mark()
    return site


def with_site_settings(job: Object, site: SiteSettings) -> Object:
    if not site.keys() & {"variables", "repository", "volumes"}:
        return job
    job = rehomed(job, site.get("repository", REPOSITORY))
    variables = dict(site.get("variables", {}))
    # Ranks call the first pod of each role by its bare name, which no suffix can match.
    leads = "".join(f",{job['metadata']['name']}-{each.role}-0" for each in pod_sets(job))
    variables |= {name: value + leads for name, value in variables.items() if name.lower() == "no_proxy"}
    for pod in (each.template["spec"] for each in pod_sets(job)):
        claims = (f"{job['metadata']['namespace']}/{name}" for name in claims_of(pod).values())
        of_volumes = [site["volumes"][claim] for claim in claims if claim in site.get("volumes", {})]
        for settings in (site | {"variables": variables}, *of_volumes):
            _add(pod, settings)
    return job


def _add(pod: Object, settings: SiteSettings) -> None:
    mounts = []
    for path, source in settings.get("hostFiles", {}).items():
        name = f"trainyard-site-{len(pod.setdefault('volumes', []))}"
        pod["volumes"].append({"name": name, "hostPath": {"path": source, "type": "File"}})
        mounts.append({"name": name, "mountPath": path, "readOnly": True})
    for container in (*pod.get("initContainers", []), *pod["containers"]):
        own = {entry["name"].lower() for entry in container.setdefault("env", [])}
        variables = settings.get("variables", {}).items()
        container["env"] += [{"name": name, "value": value} for name, value in variables if name.lower() not in own]
        container.setdefault("volumeMounts", []).extend(mounts)
