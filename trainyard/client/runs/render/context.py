"""What rendering needs to know beyond the run's spec, and the names of the run's Secrets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from trainyard.common.api.run import name_prefix


@dataclass(frozen=True)
class RenderContext:
    name: str
    namespace: str
    helper_image: str
    code_object: str | None = None
    """The ConfigMap that holds the packed code, or its address."""
    images: Mapping[str, str] = field(default_factory=dict)
    """The references of images that are built here, by the names that the run uses."""
    has_logins: bool = False
    code_folder: Path | None = None


def secret_name(run_name: str) -> str:
    """Returns the name of the Secret that holds the run's secret values."""
    return f"{name_prefix(run_name)}-secrets"


def logins_name(run_name: str) -> str:
    """Returns the name of the run's image pull Secret."""
    return f"{name_prefix(run_name)}-registries"
