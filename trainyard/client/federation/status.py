"""A federation as its runs report it, and the Service by which sites reach a coordinator."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from trainyard.common.api.run import RUN_LABEL, Status, name_prefix
from trainyard.common.kube.kinds import SERVICE, Object


@dataclass(frozen=True)
class SiteStatus:
    state: str
    round: int
    loss: float | None
    bytes_up: int
    bytes_down: int
    note: str

    @property
    def traffic(self) -> str:
        """Returns how much the site has uploaded and downloaded, as text."""
        return f"{_size(self.bytes_up)} up, {_size(self.bytes_down)} down"

    def __str__(self) -> str:
        facts = [self.state, *([f"last in round {self.round}"] if self.round else [])]
        facts += [f"loss {self.loss:.4g}"] if self.loss is not None else []
        return ", ".join([*facts, self.traffic]) + (f": {self.note}" if self.note else "")


@dataclass(frozen=True)
class FederationStatus:
    round: int
    rounds: int
    waiting: str
    sites: dict[str, SiteStatus]

    @property
    def progress(self) -> str:
        """Returns how many rounds are done, and what the coordinator waits for, as text."""
        return f"{self.round} of {self.rounds} rounds are done" + (f", and {self.waiting}" if self.waiting else "")

    def lines(self) -> list[str]:
        """Returns one line of text for each site."""
        return [f"{name}: {site}" for name, site in self.sites.items()]


def federation_status(status: Status) -> FederationStatus | None:
    """Parses the run's `federation` result. Returns None if it is missing or has another form, as any job's may."""
    try:
        return (
            TypeAdapter(FederationStatus).validate_python(found)
            if (found := status.get("results", {}).get("federation"))
            else None
        )
    except ValidationError:
        return None


def other_results(status: Status) -> dict[str, Any]:
    """Returns the run's results, without the federation's status, which is shown separately."""
    is_shown_apart = federation_status(status) is not None
    return {key: value for key, value in status.get("results", {}).items() if key != "federation" or not is_shown_apart}


def _size(count: int) -> str:
    power = min(4, (len(str(count)) - 1) // 3)
    return f"{count / 1000**power:.4g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def coordinator_service(run_name: str, namespace: str, ports: dict[str, int]) -> Object:
    """Returns the coordinator's NodePort Service. Every node answers on that port, so the pod may move."""
    spec = {"type": "NodePort", "selector": {RUN_LABEL: run_name}, "ports": [ports]}
    return SERVICE.new(
        f"{name_prefix(run_name)}-federation", namespace, metadata={"labels": {RUN_LABEL: run_name}}, spec=spec
    )
