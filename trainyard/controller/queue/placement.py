"""Admits a job only when all its pods fit on the hosts, and the next job only when those pods are scheduled.

A quota is only a sum. It does not say whether the free GPUs are on hosts where a run's pods can use them.
"""

import threading
import time

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import HOSTS_ANNOTATION, claims_of
from trainyard.common.diagnose.capacity import capacity_shortage
from trainyard.common.diagnose.causes import Cause, Diagnosis
from trainyard.common.diagnose.nodes import Nodes
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import POD, UNFINISHED, VOLUME_CLAIM, Object

PLACING_SECONDS = 30


class PlacementGate:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._holder, self._since = "", 0.0
        self._lock = threading.Lock()

    def wait_reason(self, run_uid: str, job: Object, nodes: Nodes) -> Diagnosis | None:
        """Returns why the job must wait. If it need not, the run holds the gate for up to `PLACING_SECONDS`."""
        with self._lock:
            if self._holder not in ("", run_uid) and time.monotonic() - self._since < PLACING_SECONDS:
                return Diagnosis(Cause.STARTING, "another run's pods are being placed")
            found = capacity_shortage(
                job, self._nodes_with_volumes(job, nodes), self._kube.find(POD, fields=UNFINISHED)
            )
            if found is None and self._holder != run_uid:
                self._holder, self._since = run_uid, time.monotonic()
            return found

    def release(self, run_uid: str) -> None:
        """Opens the gate for other runs, if this run holds it."""
        if self._holder == run_uid:
            self._holder = ""

    def _nodes_with_volumes(self, job: Object, nodes: Nodes) -> Nodes:
        common_claims = set.intersection(*(set(claims_of(each.template["spec"]).values()) for each in pod_sets(job)))
        for name in common_claims:
            claim = self._kube.get(VOLUME_CLAIM, name, job["metadata"]["namespace"]) or {}
            if hosts := claim.get("metadata", {}).get("annotations", {}).get(HOSTS_ANNOTATION):
                nodes = {host: node for host, node in nodes.items() if host in hosts.split(",")}
        return nodes
