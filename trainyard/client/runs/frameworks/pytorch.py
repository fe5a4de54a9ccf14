"""Renders PyTorch runs: one master pod and the rest as workers, or only workers if the run is elastic."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from trainyard.client.runs.frameworks.operator_job import operator_spec
from trainyard.client.runs.render.commands import command_words, ranked_steps, supervised
from trainyard.client.runs.render.context import RenderContext
from trainyard.client.runs.render.pod import Start
from trainyard.client.runs.render.sharding import with_own_shard
from trainyard.common.api.job_kinds import JOB_KINDS
from trainyard.pod.api import SUPERVISOR, Group, Plan
from trainyard.spec.derive.command_text import command_text
from trainyard.spec.derive.launch import launch_of, processes_of
from trainyard.spec.derive.programs import Kind
from trainyard.spec.derive.roles import has_several_ranks_in_a_pod, pod_counts, rank_count, states_its_ranks
from trainyard.spec.derive.scripts import called_scripts, program_in_scripts
from trainyard.spec.run import RoleName, RunSpec
from trainyard.spec.values import seconds_of


def pytorch_spec(spec: RunSpec, context: RenderContext) -> dict[str, Any]:
    """Returns the `spec` of a PyTorch run's PyTorchJob."""
    return as_pytorch_job(spec, context, lambda own, _: _start(spec, own, context))


def as_pytorch_job(
    spec: RunSpec, context: RenderContext, start: Callable[[RunSpec, RoleName], Start]
) -> dict[str, Any]:
    """Returns the `spec` of a PyTorchJob for any framework. `start` says how the pods of each role start."""

    def with_early_pull(own: RunSpec, role: RoleName) -> Start:
        pulls_early = own.defaults and role == "worker" and "master" in pod_counts(own)
        return replace(start(own, role), pulls_early=pulls_early)

    fields: dict[str, Any] = {"nprocPerNode": str(processes_of(spec))} if spec.defaults or spec.processes else {}
    if spec.elastic:
        fields["elasticPolicy"] = {
            "rdzvBackend": "c10d",
            "minReplicas": spec.elastic.min_nodes,
            "maxReplicas": pod_counts(spec)["worker"],
            "maxRestarts": spec.elastic.restarts,
        }
    return fields | operator_spec(spec, context, with_early_pull)


def _start(whole: RunSpec, spec: RunSpec, context: RenderContext) -> Start:
    """Returns how one role's pods start. `whole` is the run, and `spec` is the run with that role's settings."""
    launch, port_name = launch_of(spec), JOB_KINDS["pytorch"].port_name
    # With neither a master nor a rendezvous, the operator tells the pods nothing of each other.
    if launch == "none" or not (spec.elastic or "master" in pod_counts(whole)):
        return Start(supervised(spec, command_words(spec)), port_name=port_name)
    has_several = has_several_ranks_in_a_pod(whole)

    def starter(python: str) -> list[str]:
        return [SUPERVISOR, "ranks", python, *(with_own_shard(spec, []) if has_several else [])]

    # One rank needs no starter, unless its command is shell text, which may take the hooks off PYTHONPATH.
    is_ranked = launch == "per-gpu" and (has_several or command_text(spec).needs_shell)
    words = command_words(spec, starter, ranked_steps(spec)) if is_ranked else command_words(spec)
    variables = {} if spec.elastic else {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}  # the operator sets the others
    if spec.grace:
        variables["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"] = str(seconds_of(spec.grace))
    group = _group(whole, spec, context)
    if has_several and (hidden := program_in_scripts(spec, context.code_folder)):
        group["script"] = hidden
    plan = Plan(group=group, audits=_may_hide_failure(spec, context))
    return Start(supervised(spec, words), variables, port_name=port_name, meets=group["meets"], plan=plan)


def _group(whole: RunSpec, spec: RunSpec, context: RenderContext) -> Group:
    pods, sections = sum(pod_counts(whole).values()), [whole, *whole.roles.values()]
    may_rejoin = spec.elastic or any(each.restart not in (None, "Never") for each in sections)
    has_other_command = any(map(_replaces_command, [whole.manifest, *(each.pod for each in sections)]))
    texts = [command_text(spec), *(script for _, script in called_scripts(spec, context.code_folder))]
    return Group(
        pods=pods,
        ranks=processes_of(spec),
        size=rank_count(whole),
        sized=states_its_ranks(whole),
        per_node=spec.launch == "per-node",
        python=any(each.of_kind(Kind.RANK, Kind.LAUNCHER) for each in texts),
        elastic=bool(spec.elastic),
        meets=pods > 1 and not (may_rejoin or has_other_command),
    )


def _may_hide_failure(spec: RunSpec, context: RenderContext) -> bool:
    """Tells whether the command calls a script or an unknown program that could hide a failure.

    Only the run's own shell text is made strict. Text with `||` in it may mean to go on after a failure.
    """
    command = command_text(spec)
    texts = [command.text, *(script.text for _, script in called_scripts(spec, context.code_folder))]
    return bool(command.of_kind(Kind.SCRIPT, Kind.UNKNOWN)) and not any("||" in text for text in texts)


def _replaces_command(overlay: object) -> bool:
    """Tells whether an overlay replaces the main container's command.

    Such a pod has no supervisor, so the other pods would wait for it for ever at the rendezvous.
    """
    if isinstance(overlay, dict):
        return (overlay.get("name") == "pytorch" and "command" in overlay) or any(
            map(_replaces_command, overlay.values())
        )
    return isinstance(overlay, list) and any(map(_replaces_command, overlay))
