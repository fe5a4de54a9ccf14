"""Kills the YARN applications whose Kubernetes Jobs have ended or were deleted, for whatever reason."""

import functools
import hashlib
import logging
import re
import time
from collections.abc import Callable
from pathlib import Path

import httpx2

from trainyard.common.api.run import RUN_LABEL
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import Kind, condition

_AUTHORITY = Path("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
_ACTIVE = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"
_PAUSE_SECONDS = 3
_log = logging.getLogger("trainyard")


@functools.cache
def application_tag() -> str:
    """Returns this cluster's prefix for YARN tags. It hashes the CA certificate, which survives a restore."""
    return f"trainyard-{hashlib.sha256(_AUTHORITY.read_bytes()).hexdigest()[:12]}-"


def kill_orphans(kube: Kube, yarn: httpx2.Client, mark: str) -> None:
    """Kills each active application that has `mark` and the uid of a Job that has ended or was deleted."""
    listed = yarn.get("/ws/v1/cluster/apps", params={"states": _ACTIVE}).raise_for_status().json()["apps"] or {}
    owners = [
        (each, found[1])
        for each in listed.get("app", [])
        if (found := re.search(f"{mark}([-0-9a-f]{{36}})", f"{each['name']} {each.get('applicationTags')}"))
    ]
    if not owners:
        return
    # Jobs are listed after the applications, so that no application belongs to a Job that is too new to be listed.
    wanted = {
        job["metadata"]["uid"]
        for job in kube.find(Kind("batch/v1", "Job"))
        if RUN_LABEL in job["metadata"].get("labels", {})
        and not ("deletionTimestamp" in job["metadata"] or condition(job, "Failed") or condition(job, "Complete"))
    }
    for each in (each for each, owner in owners if owner not in wanted):
        _log.info("killing %s, %s", each["id"], each["name"])
        path, user = f"/ws/v1/cluster/apps/{each['id']}/state", {"user.name": each["user"]}
        yarn.put(path, params=user, json={"state": "KILLED"}).raise_for_status()


def kill_orphans_forever(kube: Kube, url: Callable[[], str]) -> None:
    """Calls `kill_orphans` every few seconds, on the ResourceManager at `url()`."""
    with httpx2.Client(trust_env=False, follow_redirects=True) as yarn:
        while True:
            try:
                yarn.base_url = yarn.base_url if yarn.base_url.host else url()
                kill_orphans(kube, yarn, application_tag())
            except Exception as error:
                _log.warning("asking YARN: %s", error)
            time.sleep(_PAUSE_SECONDS)
