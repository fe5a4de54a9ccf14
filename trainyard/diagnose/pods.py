"""What a pod object says about itself."""

from dataclasses import dataclass
from typing import Any

from trainyard.run_api import GPU

_OPERATOR = "training.kubeflow.org"
JOB_LABEL = f"{_OPERATOR}/job-name"


@dataclass(frozen=True)
class Pod:
    data: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.data["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.data["metadata"]["uid"])

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.data["metadata"].get("labels", {}))

    @property
    def node(self) -> str:
        return str(self.data["spec"].get("nodeName", ""))

    @property
    def status(self) -> dict[str, Any]:
        return dict(self.data.get("status", {}))

    @property
    def rank(self) -> int:
        """Of the pod among the run's pods: the master is 0."""
        is_worker = self.labels.get(f"{_OPERATOR}/replica-type") == "worker"
        return int(self.labels.get(f"{_OPERATOR}/replica-index", 0)) + is_worker

    @property
    def gpus(self) -> int:
        return sum(
            int(each.get("resources", {}).get("limits", {}).get(GPU, 0)) for each in self.data["spec"]["containers"]
        )

    @property
    def main_container(self) -> str:
        return str(self.data["spec"]["containers"][0]["name"])

    @property
    def containers(self) -> list[dict[str, Any]]:
        """The status of each, in the order in which they start."""
        return [*self.status.get("initContainerStatuses", []), *self.status.get("containerStatuses", [])]

    @property
    def _main_state(self) -> dict[str, Any]:
        return next((each["state"] for each in self.containers if each["name"] == self.main_container), {})

    @property
    def has_started(self) -> bool:
        return "running" in self._main_state or "terminated" in self._main_state

    @property
    def has_succeeded(self) -> bool:
        """By its main container: the pod's phase follows a second or two later, and never with a sidecar."""
        return bool(self._main_state.get("terminated", {}).get("exitCode") == 0)

    @property
    def failed_container(self) -> dict[str, Any] | None:
        return next((each for each in self.containers if each["state"].get("terminated", {}).get("exitCode")), None)

    @property
    def has_failed(self) -> bool:
        return not self.has_succeeded and (self.failed_container is not None or self.status.get("phase") == "Failed")

    @property
    def has_ended(self) -> bool:
        """None of its containers runs or will run."""
        own = self.status.get("containerStatuses", [])
        all_terminated = bool(own) and all("terminated" in each["state"] for each in own)
        return all_terminated or self.status.get("phase") in ("Succeeded", "Failed")

    @property
    def is_being_removed(self) -> bool:
        return "deletionTimestamp" in self.data["metadata"]

    @property
    def telling_container(self) -> str:
        """The one whose log says most."""
        return str(self.failed_container["name"]) if self.failed_container else self.main_container
