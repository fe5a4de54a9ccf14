"""Whose runs a command is about: a stack file's, or those of somebody's own Pulumi program."""

from dataclasses import dataclass
from typing import Self

from trainyard.client.connection.cluster import Connection
from trainyard.client.runs.declaration import owner_of
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import RUN, Object
from trainyard.spec.derive.members import full_name
from trainyard.spec.loading.document import read_document
from trainyard.spec.loading.problems import suggestion
from trainyard.spec.loading.stack import Stack, load_stack
from trainyard.spec.platform.cluster import Cluster
from trainyard.spec.project import Project
from trainyard.spec.values import name_problem


@dataclass(frozen=True)
class Target:
    connection: Connection
    owner: str
    """It ends in a slash if any stack of the project is meant."""
    stack: Stack | None

    @classmethod
    def chosen(cls, stack_name: str | None) -> Self:
        project = Project.current()
        if (project.root / "stacks").is_dir():
            stack = load_stack(project.stack_file(project.choose_stack(stack_name)), only_platform=True)
            return cls(Connection.of(stack.name, stack.platform), owner_of(stack.name), stack)
        name = (read_document(project.root / "Pulumi.yaml").data or {}).get("name")
        return cls(Connection(stack_name or "", "kubeconfig"), f"{name}/{stack_name or ''}", None)

    @property
    def kube(self) -> Kube:
        return self.connection.kube()

    @property
    def namespace(self) -> str:
        return self.stack.platform.cluster.namespace if self.stack else self.kube.namespace or Cluster().namespace

    def command(self, verb: str, *words: str) -> str:
        """For a message."""
        stack = ["-s", self.connection.stack] if self.connection.stack else []
        return f"`{' '.join(['trainyard', verb, *words, *stack])}`"

    def owns(self, run: Object) -> bool:
        owner: str = run["spec"]["owner"]
        return owner.startswith(self.owner) if self.owner.endswith("/") else owner == self.owner

    def runs(self) -> dict[str, Object]:
        return {run["metadata"]["name"]: run for run in self.kube.find(RUN, self.namespace) if self.owns(run)}

    def run(self, name: str) -> Object:
        """Of any stack in the namespace."""
        own = full_name(self.stack.platform.cluster.member if self.stack else None, name)
        for each in dict.fromkeys([own, name]):
            if not name_problem(each) and (run := self.kube.get(RUN, each, self.namespace)):
                return run
        is_declared = self.stack and (own in self.stack.runs or name in self.stack.runs)
        advice = "`pulumi up` submits it." if is_declared else suggestion(name, self.runs())
        raise TrainyardError(f"The cluster has no run {name!r}. {advice}")
