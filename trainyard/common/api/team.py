"""Teams and queues, as clients and the controller both see them.

A namespace's runs are queued if it has a LocalQueue of Kueue's named `QUEUE`.
"""

import json
from typing import Any, TypedDict

from trainyard.common.api.run import DOMAIN, REGISTRY

QUEUE = "trainyard"
RULES_ANNOTATION = f"{DOMAIN}/rules"
"""On a LocalQueue: `Rules` as JSON."""
PRIORITIES = {"low": -1, "normal": 0, "high": 1}
TEAM_IMAGES = f"{REGISTRY}/teams"
REGISTRY_SECRET = "trainyard-registry"
"""In the controller's namespace: the login with which it pushes for teams."""
USAGE_PATH = "/usage"


class Rules(TypedDict, total=False):
    isTeam: bool
    quota: dict[str, int]
    """By resource."""
    most: dict[str, int]
    """With all that may be borrowed."""
    priorities: list[str]
    hostNetwork: bool


def rules_of(queue: dict[str, Any] | None) -> Rules:
    rules: Rules = json.loads((queue or {}).get("metadata", {}).get("annotations", {}).get(RULES_ANNOTATION, "{}"))
    return rules


def members_namespace(team: str) -> str:
    """It holds their accounts. In the team's own, a member could mint tokens for them."""
    return f"trainyard-members-{team}"


def images_path(queue: dict[str, Any]) -> str:
    """At the controller's store. Only those who may read the team's namespace know the uid."""
    return f"/images/{queue['metadata']['namespace']}/{queue['metadata']['uid']}"
