"""For frameworks whose ranks are started by a program of the launcher's, once all pods have met."""

import json
import math

from lightkube.utils.quantity import parse_quantity

from trainyard.frameworks.commands import started, words_of
from trainyard.frameworks.pod import Start
from trainyard.frameworks.sharding import with_own_shard
from trainyard.job_kinds import JOB_KINDS
from trainyard.launcher import python
from trainyard.run_api import INDEX_LABEL
from trainyard.spec.launch import launch_of, python_of
from trainyard.spec.roles import kind_of, only_serves, pod_counts, ranks_in_pod
from trainyard.spec.run import RoleName, RunSpec

_FIELDS = {"TRAINYARD_POD": f"metadata.labels['{INDEX_LABEL}']", "TRAINYARD_ADDRESS": "status.podIP"}


def after_meeting(whole: RunSpec, own: RunSpec, role: RoleName, **more: object) -> Start:
    """`own` is the run as this role has it."""
    kind, counts, words = kind_of(whole), pod_counts(whole), words_of(own.command)
    port_name = JOB_KINDS[kind].port_name
    if launch_of(own) == "none":
        return Start(started(own, words), port_name=port_name)
    serves = only_serves(kind, role)
    plan = {
        "pods": sum(counts.values()),
        "first_pod": sum(list(counts.values())[: list(counts).index(role)]),
        "hosts_meeting": role == ("master" if "master" in counts else "worker"),  # the operator's variables name it
        "serves": serves,
        "ranks": 1 if serves else ranks_in_pod(whole, role),
        "devices": own.gpus or own.npus,
        "cores": math.ceil(parse_quantity(own.cpu) or 0),
    }
    words = python(
        f"start_{whole.framework}",
        json.dumps(plan | more),
        *(words if serves else with_own_shard(own, words)),
        interpreter=python_of(own.command) or "python3",
    )
    return Start(started(own, words), fields=_FIELDS, port_name=port_name, meets=True)
