"""Renders MPI runs and `launch: once`: a launcher pod starts the ranks in worker pods, which otherwise idle."""

from typing import Any

from trainyard.client.pod_programs import shell_command
from trainyard.client.runs.frameworks.operator_job import operator_spec
from trainyard.client.runs.render.commands import before_training, command_words, ranked_steps, supervised
from trainyard.client.runs.render.context import RenderContext
from trainyard.client.runs.render.pod import Start
from trainyard.client.runs.render.sharding import with_own_shard
from trainyard.common.api.run import host_port
from trainyard.spec.derive.launch import launch_of, processes_of
from trainyard.spec.derive.roles import for_role
from trainyard.spec.run import RoleName, RunSpec

_HOSTFILE = "/etc/mpi/hostfile"  # the operator writes it
# OMPI_MCA_ is for Open MPI 4, and PRTE_MCA_ for 5.
_LAUNCHER_VARIABLES = {
    "TRAINYARD_HOSTFILE": _HOSTFILE,
    "PRTE_MCA_prte_default_hostfile": _HOSTFILE,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Workers cannot start processes in each other's pods.
    "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
    "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
    # Otherwise every pod on a host would bind its ranks to the same first cores.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "PDSH_RCMD_TYPE": "ssh",
}


def mpi_spec(spec: RunSpec, context: RenderContext) -> dict[str, Any]:
    """Returns the `spec` of the run's MPIJob."""
    slots = 1 if launch_of(spec) == "per-node" else processes_of(for_role(spec, "worker"))
    fields = {"slotsPerWorker": slots} if spec.defaults or spec.processes else {}
    return fields | operator_spec(spec, context, lambda own, role: _start(own, role, context))


def _start(spec: RunSpec, role: RoleName, context: RenderContext) -> Start:
    launch = launch_of(spec)
    if launch == "none":
        has_command = role == "launcher" or not spec.defaults or (role in spec.roles and spec.roles[role].command)
        # The operator lets a worker with no command sleep.
        return Start(supervised(spec, command_words(spec)) if has_command else [])
    shared = {"MASTER_PORT": str(host_port(context.namespace, context.name)), "PYTHONUNBUFFERED": "1"}
    if role == "worker":
        idle = supervised(spec, shell_command("idle"), before_training(spec) if launch == "per-gpu" else None)
        return Start(idle, shared, has_tools=True)

    def starter(_: str) -> list[str]:
        """Returns the `mpirun` prefix, which starts a rank in every slot of the hostfile."""
        return ["mpirun", *shell_command("mpi_rank", *with_own_shard(spec, []))]

    steps = ranked_steps(spec) if launch == "per-gpu" else None
    words = command_words(spec) if launch == "once" else command_words(spec, starter, steps)
    return Start(supervised(spec, shell_command("once", *words)), shared | _LAUNCHER_VARIABLES, has_tools=True)
