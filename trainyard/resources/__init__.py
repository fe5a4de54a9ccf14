"""A stack as Pulumi resources. Their types and names are stored in users' state, so old inputs must stay readable."""

from typing import TYPE_CHECKING, Any

from trainyard.client.system.startup import tune_gc

tune_gc()

from trainyard.resources._private.program import deploy  # noqa: E402

if TYPE_CHECKING:
    from trainyard.resources.run import Run

__all__ = ["Run", "deploy"]


def __getattr__(name: str) -> Any:
    """Imports `Run` lazily. It loads most of trainyard, which `deploy` imports only after starting the provider."""
    if name != "Run":
        raise AttributeError(name)
    from trainyard.resources.run import Run

    return Run
