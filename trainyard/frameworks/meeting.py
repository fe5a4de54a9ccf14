"""For frameworks whose ranks are started by a program of the launcher's, once all pods have met."""

import json
import math

from lightkube.utils.quantity import parse_quantity

from trainyard.frameworks.commands import command_words, ranked_steps, supervised
from trainyard.frameworks.pod import Start
from trainyard.frameworks.sharding import with_own_shard
from trainyard.job_kinds import JOB_KINDS
from trainyard.launcher import python
from trainyard.spec.command_text import command_text
from trainyard.spec.launch import launch_of
from trainyard.spec.roles import kind_of, only_serves, pod_counts, ranks_in_pod
from trainyard.spec.run import RoleName, RunSpec


def after_meeting(whole: RunSpec, own: RunSpec, role: RoleName, **more: object) -> Start:
    """`own` is the run as this role has it."""
    kind, counts = kind_of(whole), pod_counts(whole)
    port_name = JOB_KINDS[kind].port_name
    if launch_of(own) == "none":
        return Start(supervised(own, command_words(own)), port_name=port_name)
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

    def starter(interpreter: str) -> list[str]:
        shard = [] if serves else with_own_shard(own, [])
        return python(f"start_{whole.framework}", json.dumps(plan | more), *shard, interpreter=interpreter)

    # The pods meet only once, so with several steps that train, each rank runs the whole command.
    steps = ranked_steps(own) if launch_of(own) == "per-gpu" else command_text(own).training
    is_single = len(steps) == 1 and not steps[0].call.is_in_loop
    words = command_words(own, starter, steps if is_single else None)
    return Start(supervised(own, words), port_name=port_name, meets=True)
