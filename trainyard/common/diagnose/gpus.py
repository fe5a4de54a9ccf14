"""A node's GPUs. Simulated ones are always called that."""

from typing import Any

from trainyard.common.api.run import GPU, SIMULATED_GPUS_LABEL


def offered_gpus(node: dict[str, Any], resource: str = GPU) -> int:
    return int(node.get("status", {}).get("allocatable", {}).get(resource, 0))


def unhealthy_gpus(node: dict[str, Any]) -> int:
    """While their plugin is away, all count as that."""
    return max(0, int(node.get("status", {}).get("capacity", {}).get(GPU, 0)) - offered_gpus(node))


def are_simulated(node: dict[str, Any]) -> bool:
    return bool(node.get("metadata", {}).get("labels", {}).get(SIMULATED_GPUS_LABEL) == "true")


def gpus_text(count: int, simulated: bool) -> str:
    return f"{count} {'simulated ' if simulated else ''}GPU{'' if count == 1 else 's'}"
