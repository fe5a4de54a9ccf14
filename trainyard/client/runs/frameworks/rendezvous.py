"""Renders runs whose ranks are started by a program from `trainyard.pod.ranks`, after a rendezvous of all pods."""

import json
import math
from functools import partial
from typing import Any

from lightkube.utils.quantity import parse_quantity

from trainyard.client.pod_programs import python_command
from trainyard.client.runs.frameworks.operator_job import operator_spec
from trainyard.client.runs.frameworks.pytorch import as_pytorch_job
from trainyard.client.runs.render.commands import command_words, ranked_steps, supervised
from trainyard.client.runs.render.context import RenderContext
from trainyard.client.runs.render.pod import Start
from trainyard.client.runs.render.sharding import with_own_shard
from trainyard.common.api.job_kinds import JOB_KINDS
from trainyard.spec.derive.command_text import command_text
from trainyard.spec.derive.launch import launch_of, uses_rendezvous
from trainyard.spec.derive.roles import is_server_role, kind_of, pod_counts, ranks_in_pod
from trainyard.spec.frameworks import FRAMEWORKS
from trainyard.spec.run import RoleName, RunSpec


def rendezvous_spec(spec: RunSpec, context: RenderContext) -> dict[str, Any]:
    """Returns the job's `spec`."""
    render = as_pytorch_job if kind_of(spec) == "pytorch" else operator_spec
    return render(spec, context, partial(_start, spec))


def _start(whole: RunSpec, own: RunSpec, role: RoleName) -> Start:
    """Returns how one role's pods start. `whole` is the run, and `own` is the run with that role's settings."""
    kind, counts = kind_of(whole), pod_counts(whole)
    port_name = JOB_KINDS[kind].port_name
    if launch_of(own) == "none" or (FRAMEWORKS[whole.framework].has_own_launcher and not uses_rendezvous(whole)):
        return Start(supervised(own, command_words(own)), port_name=port_name)
    serves = is_server_role(kind, role)
    plan = {
        "pods": sum(counts.values()),
        "first_pod": sum(list(counts.values())[: list(counts).index(role)]),
        "hosts_rendezvous": role == ("master" if "master" in counts else "worker"),  # the operator's variables name it
        "serves": serves,
        "ranks": 1 if serves else ranks_in_pod(whole, role),
        "devices": own.gpus or own.npus,
        "npus": bool(own.npus),
        "rank_table": whole.rank_table,
        "cores": math.ceil(parse_quantity(own.cpu) or 0),
    }

    def starter(interpreter: str) -> list[str]:
        shard = [] if serves else with_own_shard(own, [])
        return python_command(f"start_{whole.framework}", json.dumps(plan), *shard, interpreter=interpreter)

    # The rendezvous happens only once, so with several steps that train, each rank runs the whole command.
    steps = ranked_steps(own) if launch_of(own) == "per-gpu" else command_text(own).training
    is_single = len(steps) == 1 and not steps[0].call.is_in_loop
    words = command_words(own, starter, steps if is_single else None)
    host_files = ["/etc/hccn.conf"] if whole.rank_table else []
    return Start(supervised(own, words), port_name=port_name, meets=True, host_files=host_files)
