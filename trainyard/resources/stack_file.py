"""The Pulumi program of a stack file."""

import pulumi

from trainyard.client.connection.cluster import Connection
from trainyard.client.runs.listing import MANY_RUNS, prefetch
from trainyard.client.system.orphans import exit_with_parent
from trainyard.common.errors import TrainyardError
from trainyard.resources._private.program import abort
from trainyard.resources._private.secrets import note_secrets_of
from trainyard.resources.addon import Addon
from trainyard.resources.cluster import Cluster
from trainyard.resources.run import Run
from trainyard.resources.team import Team
from trainyard.resources.volume import Volume
from trainyard.spec.loading.stack import Stack, load_stack
from trainyard.spec.project import Project


def read_stack_file() -> Stack:
    """Returns the current stack's file, checked. If it has problems, this lists them and fails the update."""
    exit_with_parent()
    try:
        stack = load_stack(Project.current().stack_file(pulumi.get_stack()))
    except TrainyardError as error:
        abort(str(error))
    note_secrets_of(stack)
    if len(stack.runs) > MANY_RUNS:  # the API server answers while the runs are rendered
        prefetch(Connection.of(stack.name, stack.platform), stack.platform.cluster.namespace)
    return stack


def deploy() -> Cluster:
    """Declares all that the current stack's file has, and returns its cluster, to which a program may add more."""
    stack = read_stack_file()
    cluster = Cluster(stack.name, stack)
    for name, addon in stack.addons.items():
        Addon(name, addon, cluster=cluster)
    for name, volume in stack.platform.volumes.items():
        Volume(name, volume, cluster=cluster)
    for name, team in stack.platform.teams.items():
        Team(name, team, cluster=cluster)
    for name, run in stack.runs.items():
        Run(name, run, cluster=cluster)
    return cluster
