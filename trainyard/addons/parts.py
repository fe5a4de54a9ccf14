"""What add-ons are put together from."""

from dataclasses import dataclass, field
from typing import Any

from trainyard.artifacts.image import Image
from trainyard.kube import kinds
from trainyard.kube.kinds import Object

NAME_LABEL = "app.kubernetes.io/name"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
# There they outlive any worker, and take nothing from training.
ON_CONTROL_HOST: Object = {
    "nodeSelector": {_CONTROL_PLANE: ""},
    "tolerations": [{"key": _CONTROL_PLANE, "operator": "Exists"}],
    "priorityClassName": "system-cluster-critical",
}
UNPRIVILEGED: Object = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsUser": 65532,
    "runAsGroup": 65532,
}


@dataclass(frozen=True)
class Addon:
    name: str
    images: list[Image]
    objects: list[Object]
    generated: str = ""
    """The key of generated objects that go in first, and are too large for Pulumi's state."""
    gpus: dict[str, int] = field(default_factory=dict)
    """What each host must offer before the add-on counts as ready."""


def rule(group: str, resources: str, verbs: str) -> Object:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def account(name: str, namespace: str, role: str) -> list[Object]:
    binding = kinds.CLUSTER_ROLE_BINDING.new(
        name,
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    )
    return [kinds.SERVICE_ACCOUNT.new(name, namespace), binding]


def workload(kind: kinds.Kind, name: str, namespace: str, pod: Object, **fields: Any) -> Object:
    labels = {NAME_LABEL: name}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return kind.new(name, namespace, spec=spec | fields)


def own_field(variable: str, path: str) -> Object:
    return {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def host_path(name: str, path: str, kind: str = "DirectoryOrCreate") -> Object:
    return {"name": name, "hostPath": {"path": path, "type": kind}}
