"""What each kind of resource must say."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from trainyard.client.connection.cluster import Connection
from trainyard.client.lab.record import Lab
from trainyard.client.system.progress import Report
from trainyard.spec.project import Project

Properties = dict[str, Any]

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""In a preview, Pulumi's stand-in for a value that does not exist yet."""


@dataclass(frozen=True)
class PriorState:
    """What Pulumi's state holds of a resource."""

    inputs: Properties
    outputs: Properties

    def is_in_lab_of(self, inputs: Properties) -> bool:
        """False once the lab has been made anew. Hosts that are no lab always pass."""
        return bool(self.inputs["lab"] == inputs["lab"])


@dataclass(frozen=True)
class Handler(ABC):
    progress: Report
    """A passing status."""
    note: Report
    warn: Report

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        """The inputs to show as changed. With none, the resource is left alone. Raising refuses the change."""
        return changed_keys(prior.inputs, inputs)

    @abstractmethod
    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        """Creates or updates, and returns the outputs. It adopts whatever an interrupted call left."""

    def preview(self, prior: PriorState | None, inputs: Properties) -> Properties:
        """`converge` in a preview: the outputs that are known already."""
        return {}

    def refresh(self, prior: PriorState) -> Properties:
        """The outputs as they are now. A resource never leaves the state here, or `up` would make it anew."""
        return prior.outputs

    def delete(self, prior: PriorState) -> None:  # noqa: B027 (some resources leave nothing to delete)
        pass


def changed_keys(old: Properties, new: Properties) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def changed_or_missing(prior: PriorState, inputs: Properties, what: str) -> list[str]:
    """The way to the packages is no reason to act. What `refresh` found missing is."""
    changed = [key for key in changed_keys(prior.inputs, inputs) if key not in ("mirrors", "logins")]
    return changed or ([what] if prior.outputs.get("missing") else [])


def connection_of(inputs: Properties) -> Connection:
    return Connection(**inputs["connection"])


def lab_was_deleted(inputs: Properties) -> bool:
    """Whether `trainyard lab down` has removed the cluster that the resource was in."""
    connection = connection_of(inputs)
    return connection.source == "lab" and Lab.of(Project.current(), connection.stack).identity != inputs["lab"]
