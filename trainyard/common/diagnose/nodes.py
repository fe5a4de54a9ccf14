"""Which nodes a pod may go to, and which nodes are lost."""

from collections.abc import Iterator, Mapping
from typing import Any

from trainyard.common.api.run import BAD_GPU_LABEL

Nodes = Mapping[str, dict[str, Any]]
"""By name."""

# Kubernetes sets these for a while: on a node that is starting, cordoned or short of disk.
_PASSING_TAINTS = "node.kubernetes.io/"


def is_lost(node: dict[str, Any] | None) -> bool:
    """Its kubelet has stopped reporting, or it has left the cluster."""
    conditions = (node or {}).get("status", {}).get("conditions", [])
    return node is None or any((each["type"], each["status"]) == ("Ready", "Unknown") for each in conditions)


def takes_pods(node: dict[str, Any]) -> bool:
    """For now."""
    taints = node.get("spec", {}).get("taints", [])
    return not (is_lost(node) or any(each["key"].startswith(_PASSING_TAINTS) for each in taints))


def unschedulable_reason(node: dict[str, Any], pod_spec: dict[str, Any]) -> str | None:
    """What keeps the pod off the node, however much room that has."""
    return next(_objections(node, pod_spec), None)


def _objections(node: dict[str, Any], pod_spec: dict[str, Any]) -> Iterator[str]:
    labels = node["metadata"].get("labels", {})
    for key, value in pod_spec.get("nodeSelector", {}).items():
        if labels.get(key) != value:
            yield f"lacks the label {key}={value}"
    affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms")
    if terms and not any(all(_holds(each, labels) for each in term.get("matchExpressions", [])) for term in terms):
        yield "does not match its node affinity"
    for taint in node.get("spec", {}).get("taints", []):
        is_binding = taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_PASSING_TAINTS)
        if is_binding and not any(_tolerates(each, taint) for each in pod_spec.get("tolerations", [])):
            yield f"has the taint {taint['key']}{'=' + taint['value'] if taint.get('value') else ''}"


def _holds(expression: dict[str, Any], labels: Mapping[str, str]) -> bool:
    key, values = expression["key"], expression.get("values", [])
    verdicts = {
        "In": labels.get(key) in values,
        "NotIn": labels.get(key) not in values,
        "Exists": key in labels,
        "DoesNotExist": key not in labels,
    }
    # Comparisons are left to the scheduler, and a GPU may be mended.
    return key == BAD_GPU_LABEL or verdicts.get(expression["operator"], True)


def _tolerates(toleration: dict[str, Any], taint: dict[str, Any]) -> bool:
    has_value = toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")
    return has_value and all(toleration.get(key) in (None, "", taint[key]) for key in ("key", "effect"))
