"""The base class of the handlers, and functions that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from trainyard.client.connection.cluster import Connection
from trainyard.client.lab.record import Lab
from trainyard.client.system.progress import Report
from trainyard.client.system.waiting import wait_until
from trainyard.spec.project import Project
from trainyard.spec.project_id import NO_ID, add_id

Properties = dict[str, Any]
_READY_SECONDS = 600

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""In a preview, Pulumi's stand-in for a value that does not exist yet."""


@dataclass(frozen=True)
class PriorState:
    """Holds a resource's inputs and outputs as Pulumi's state has them."""

    inputs: Properties
    outputs: Properties

    def has_same_lab(self, inputs: Properties) -> bool:
        """Returns False if the lab has been recreated since this state. It is always True for a stack with no lab."""
        return bool(self.inputs["lab"] == inputs["lab"])


@dataclass(frozen=True)
class Handler(ABC):
    """Implements the provider's operations for one kind of resource."""

    progress: Report
    """Shows a status that the next one replaces."""
    note: Report
    warn: Report
    UNSTORED: ClassVar[tuple[str, ...]] = ()
    """Inputs that are needed only to create or update the resource, and that Pulumi's state therefore does not keep."""

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        """Returns the inputs to show as changed. With none, the resource is left alone. Raising refuses the change."""
        return changed_keys(prior.inputs, inputs)

    @abstractmethod
    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        """Creates or updates the resource, and returns its outputs. It adopts whatever an interrupted call left."""

    def preview(self, prior: PriorState | None, inputs: Properties) -> Properties:
        """Returns the outputs that are known already. A preview calls this instead of `apply`."""
        return {}

    def refresh(self, prior: PriorState) -> Properties:
        """Returns the current outputs. A refresh never drops a resource from the state, or `up` would recreate it."""
        return prior.outputs

    def delete(self, prior: PriorState) -> None:  # noqa: B027 (some resources leave nothing to delete)
        """Deletes the resource."""

    def wait(self, not_ready_reason: Callable[[], str | None]) -> None:
        """Calls the check until it gives no reason, and shows each new reason. A transient error counts as one."""
        from trainyard.common.kube.client import transient_as_reason

        reported: set[str] = set()

        def check() -> str | None:
            reason = transient_as_reason(not_ready_reason)
            if reason and reason not in reported:
                reported.add(reason)
                self.progress(reason)
            return reason

        wait_until(check, _READY_SECONDS, interval=0.5)
        if reported:  # or Pulumi would go on showing the last reason
            self.progress("ready")


def changed_keys(old: Properties, new: Properties) -> list[str]:
    """Returns the keys whose values differ, sorted."""
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def next_revision(prior: PriorState | None) -> Properties:
    """Returns the output `revision`, which counts how often the resource has been applied."""
    return {"revision": (prior.outputs.get("revision", 0) if prior else 0) + 1}


def changed_or_missing(prior: PriorState, inputs: Properties, what: str) -> list[str]:
    """Returns the changed inputs but for mirrors and logins, or else `what` if `refresh` found something missing."""
    changed = [key for key in changed_keys(prior.inputs, inputs) if key not in ("mirrors", "logins")]
    return changed or ([what] if prior.outputs.get("missing") else [])


def connection_of(inputs: Properties) -> Connection:
    """Returns the connection to the resource's cluster."""
    return Connection(**inputs["connection"])


def lab_was_deleted(inputs: Properties) -> bool:
    """Returns whether `trainyard lab down` has removed the cluster that the resource was in."""
    connection = connection_of(inputs)
    return connection.source == "lab" and Lab.of(Project.current(), connection.stack).identity != inputs["lab"]


def recall_project_id(prior: PriorState) -> None:
    """Adds the id in a resource's state to the project's file. Whoever has the state owns its runs."""
    add_id(Project.current(), prior.outputs.get("project", NO_ID))
