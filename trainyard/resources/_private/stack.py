"""Declares all the resources of a stack file, in dependency order."""

from collections.abc import Callable
from typing import Any, NoReturn

import pulumi

from trainyard.client.lab.record import require_root
from trainyard.client.runs.listing import MANY_RUNS, prefetch
from trainyard.resources._private.cluster import add_hosts, add_images, add_services
from trainyard.resources._private.outcomes import RunWaiter, WaitGoal
from trainyard.resources._private.runs import add_roster, add_runs
from trainyard.resources._private.scope import Scope
from trainyard.spec.loading.stack import Stack


def declare_stack(stack: Stack, abort: Callable[[str], NoReturn]) -> None:
    """Declares the resources and waits for the runs. Calls `abort` at the end if a run failed or a host was left."""
    if stack.platform.cluster.lab:
        require_root()
    for advice in stack.advice:
        pulumi.log.warn(str(advice))
    for refusal in stack.refusals:
        pulumi.log.warn(f"{refusal} Until then, no new attempt is submitted.")
    for note in stack.excluded_files():
        pulumi.log.info(note)
    scope = Scope(stack)
    if len(stack.runs) > MANY_RUNS:
        prefetch(scope.connection, stack.platform.cluster.namespace)
    roster = add_roster(scope)
    cluster = add_hosts(scope, roster) if stack.platform.hosts else roster
    images = add_images(scope, cluster)
    runs = add_runs(scope, roster, [cluster, *add_services(scope, images)], images)

    waiter = RunWaiter(scope.connection, stack.platform.cluster.namespace, len(runs))
    goals = {name: WaitGoal(run.spec.wait, run.spec.suspend) for name, run in stack.runs.items()}
    summaries = {name: waiter.of(name, resource, goals[name]) for name, resource in runs.items()}
    pulumi.export("runs", {stack.written_names.get(name, name): each for name, each in summaries.items()})

    submitted = set(runs.values())

    def fail_last(values: list[Any]) -> None:
        problems = [f"{host} is left for the next `up`. {why}" for host, why in sorted(values[0].items())]
        problems += [f"Did not succeed: {', '.join(waiter.failed)}."] if waiter.failed else []
        if problems:
            abort("\n".join(problems))

    # The runs' resources are left out here, since each summary already waits for its resource.
    made = (resource.id for resource in scope.resources if resource not in submitted)
    pulumi.Output.all(scope.hosts_left, *summaries.values(), *made).apply(fail_last)
