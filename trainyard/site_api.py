"""The cluster's own settings, as the platform's stack writes them and the controller reads them."""

import json
from typing import Any, TypedDict

from trainyard.run_api import REPOSITORY

SITE_VARIABLE = "TRAINYARD_SITE_SETTINGS"
"""In the controller's environment: `SiteSettings` as JSON."""
HOST_VARIABLE = "TRAINYARD_HOST_ADDRESS"


class SiteSettings(TypedDict, total=False):
    """What the cluster adds to every job. A researcher's stack need not know of it."""

    variables: dict[str, str]
    hostFiles: dict[str, str]
    """A path in the pod: the host's file to show there."""
    repository: str
    """Where trainyard's images are, on a cluster that it did not build."""
    ownsNodes: bool
    """trainyard built the cluster."""
    trainer: bool
    supervisor: str
    """The reference of the supervisor's image."""
    sharedVolumes: dict[str, list[str]]
    """By namespace: the volumes that can hold the files of a run with no `output`, the best first."""
    yarn: str
    """Of a volume: the URL of its ResourceManager."""
    volumes: dict[str, "SiteSettings"]
    """More variables and files for the jobs that use an HDFS volume, by its NAMESPACE/NAME."""


def rehomed(value: dict[str, Any], repository: str) -> dict[str, Any]:
    moved: dict[str, Any] = json.loads(json.dumps(value).replace(f"{REPOSITORY}/", f"{repository}/"))
    return moved
