"""Whose runs a command is about: a stack file's, those of somebody's own Pulumi program, or one person's."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from trainyard.client.connection.binding import noted_ids, require_cluster
from trainyard.client.connection.cluster import Connection
from trainyard.client.runs.bare_connection import bare_connection
from trainyard.client.runs.declaration import owner_of
from trainyard.client.runs.ownership import is_owned, is_saved_in, require_owner
from trainyard.client.runs.person import Person, who_am_i
from trainyard.common.api.people import ONE_OFF, is_one_off
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import RUN, Object
from trainyard.pod.dev.api import MACHINE_VARIABLE
from trainyard.spec.derive.members import full_name
from trainyard.spec.loading.document import read_document
from trainyard.spec.loading.problems import suggestion
from trainyard.spec.loading.stack import Stack, load_named
from trainyard.spec.platform.cluster import Cluster
from trainyard.spec.project import Project
from trainyard.spec.values import name_problem


@dataclass(frozen=True)
class Target:
    connection: Connection
    owner: str
    """The `owner` in the runs' spec. If it ends in a slash, it matches every stack of the project.

    Outside a project it is `ONE_OFF`, and the target has only the person's one-off runs.
    """
    stack: Stack | None

    @classmethod
    def chosen(cls, stack_name: str | None) -> Self:
        """Returns the target for a stack of the current project, which may have stack files or its own program.

        Outside a project, and with no stack named, the target is the cluster that the user's credentials lead to.
        """
        # A dev machine's copy of a project has no stack files and no credentials.
        if stack_name is None and (os.environ.get(MACHINE_VARIABLE) or Project.containing(Path.cwd()) is None):
            return cls.without_project()
        project = Project.current()
        if (project.root / "stacks").is_dir() or project.stack_names():
            stack = load_named(project, project.choose_stack(stack_name), only_platform=True)
            return cls(Connection.of(stack.name, stack.platform), owner_of(stack.name), stack)
        name = (read_document(project.root / "Pulumi.yaml").data or {}).get("name")
        return cls(Connection(stack_name or "", "kubeconfig"), f"{name}/{stack_name or ''}", None)

    @classmethod
    def without_project(cls) -> Self:
        """Returns the target for the user's one-off runs, on the cluster that their credentials lead to."""
        return cls(bare_connection(), ONE_OFF, None)

    @property
    def project(self) -> Project:
        """Returns what a one-off run's paths are relative to: the stack's project, or else the current folder."""
        return self.stack.project if self.stack else Project(Path.cwd().resolve())

    @property
    def has_hosts(self) -> bool:
        return self.connection.source != "kubeconfig"

    @cached_property
    def kube(self) -> Kube:
        """Returns the client. Raises if the kubeconfig no longer leads to the stack's cluster."""
        if not self.has_hosts and self.owner != ONE_OFF:
            require_cluster(self.connection, self.namespace, noted_ids(self.connection.stack))
        return self.connection.kube()

    @property
    def namespace(self) -> str:
        """Returns the stack file's namespace. With no stack file, returns the kubeconfig's or the default one."""
        if self.stack:
            return self.stack.platform.cluster.namespace
        return self.connection.kube().namespace or Cluster().namespace

    @property
    def person(self) -> Person:
        """Returns who uses the credentials."""
        return who_am_i(self.kube)

    @property
    def member(self) -> str | None:
        """Returns the team member whose name is put before the names of runs, or None."""
        if self.stack:
            return self.stack.platform.cluster.member
        return self.person.name if self.owner == ONE_OFF and self.person.is_member else None

    def command(self, verb: str, *words: str) -> str:
        """Returns a trainyard command line for this stack, in backticks, for use in a message."""
        stack = ["-s", self.connection.stack] if self.connection.stack else []
        return f"`{' '.join(['trainyard', verb, *words, *stack])}`"

    def owns(self, run: Object) -> bool:
        """Tells whether the run belongs to this target. A one-off run belongs to no stack."""
        return self.owns_one_off(run) if self.owner == ONE_OFF else is_owned(run, self.owner)

    def owns_one_off(self, run: Object) -> bool:
        """Tells whether the run is a one-off run of this person's."""
        return is_one_off(run) and run["spec"]["owner"] == ONE_OFF + self.person.name

    def require_own(self, run: Object) -> None:
        """Raises unless the run is this target's, or a one-off run of this person's."""
        if not self.owns_one_off(run) and not is_saved_in(run, self.owner):
            require_owner(run, self.owner)

    def runs(self, with_one_offs: bool = False) -> dict[str, Object]:
        """Returns this target's `Run` objects by name, and if asked also this person's one-off runs."""
        found = self.kube.find(RUN, self.namespace)
        own = (run for run in found if self.owns(run) or (with_one_offs and self.owns_one_off(run)))
        return {run["metadata"]["name"]: run for run in own}

    def find(self, name: str) -> Object | None:
        """Returns the named `Run`, whoever in the namespace owns it, or None. A member's own run comes first."""
        names = (each for each in dict.fromkeys([full_name(self.member, name), name]) if not name_problem(each))
        return next(filter(None, (self.kube.get(RUN, each, self.namespace) for each in names)), None)

    def run(self, name: str) -> Object:
        """Returns the `Run` that `find` returns. Raises if there is none."""
        if run := self.find(name):
            return run
        own = full_name(self.member, name)
        is_declared = self.stack and (own in self.stack.runs or name in self.stack.runs)
        submits = f"`pulumi up` submits a new run, and {self.command('rerun', name)} one that the cluster has lost."
        advice = (
            f"{submits} If `up` has refused it, {self.command('check')} says why."
            if is_declared
            else suggestion(name, self.runs(with_one_offs=True))
        )
        raise TrainyardError(f"The cluster has no run {name!r}. {advice}")
