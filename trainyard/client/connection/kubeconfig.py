"""A kubeconfig with one context."""

from typing import Any


def kubeconfig(name: str, cluster: dict[str, Any], user: str, login: dict[str, Any], namespace: str) -> dict[str, Any]:
    """Returns a kubeconfig whose only cluster and context are both called `name`."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": user, "user": login}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": user, "namespace": namespace}}],
    }
