"""What add-ons are put together from."""

from dataclasses import dataclass, field
from typing import Any

from trainyard.client.build.image import Image
from trainyard.common.api.run import GPU
from trainyard.common.kube import kinds
from trainyard.common.kube.kinds import Object
from trainyard.spec.platform.cluster import PlatformSpec

NAME_LABEL = "app.kubernetes.io/name"
CONTROL_LABEL = "node-role.kubernetes.io/control-plane"
OPERATOR_ADDON = "training-operator"
"""Trainer v2 has this name too. A switch is then an update, which can leave the other to finish its jobs."""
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
    """The keys of generated objects that go in first, with spaces between them."""
    gpus: dict[str, int] = field(default_factory=dict)
    """What each host must offer before the add-on counts as ready."""
    resource: str = GPU
    """Of which devices."""


def on_control_host(platform: PlatformSpec) -> Object:
    """There a pod outlives any worker, and takes nothing from training. Of several, it keeps to the first."""
    if not platform.hosts:  # a cloud's cluster shows none
        return {}
    pod: Object = {
        "nodeSelector": {CONTROL_LABEL: ""},
        "tolerations": [{"key": CONTROL_LABEL, "operator": "Exists"}],
        "priorityClassName": "system-cluster-critical",
    }
    control = platform.hosts_with("control")
    tainted = {taint["key"] for name in control for taint in platform.hosts[name].parsed_taints}
    pod["tolerations"] += [{"key": key, "operator": "Exists"} for key in sorted(tainted)]
    if len(control) > 1:
        first = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": control[:1]}]}
        preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": first}]}
        pod["affinity"] = {"nodeAffinity": preferred}
        soon = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 10}  # and not after five minutes
        pod["tolerations"] += [soon | {"key": f"node.kubernetes.io/{state}"} for state in ("not-ready", "unreachable")]
    return pod


def probes(question: Object) -> Object:
    """A start is seen within a second. After it, the container is seldom disturbed."""
    return {
        "startupProbe": question | {"periodSeconds": 1, "timeoutSeconds": 3, "failureThreshold": 900},
        "readinessProbe": question | {"periodSeconds": 10, "timeoutSeconds": 3},
    }


def rule(group: str, resources: str, verbs: str) -> Object:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def binding(role: Object, subject: Object) -> Object:
    """It has the role's name."""
    name, namespace = role["metadata"]["name"], role["metadata"].get("namespace")
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": role["kind"], "name": name}
    kind = kinds.ROLE_BINDING if namespace else kinds.CLUSTER_ROLE_BINDING
    return kind.new(name, namespace, roleRef=reference, subjects=[subject])


def service_account(name: str, namespace: str, *roles: Object) -> list[Object]:
    """With the ClusterRole of its name, and these."""
    subject = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
    bindings = (binding(role, subject) for role in (kinds.CLUSTER_ROLE.new(name), *roles))
    return [kinds.SERVICE_ACCOUNT.new(name, namespace), *roles, *bindings]


def workload(kind: kinds.Kind, name: str, namespace: str, pod: Object, **fields: Any) -> Object:
    labels = {NAME_LABEL: name}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return kind.new(name, namespace, spec=spec | fields)


def daemon_set(name: str, namespace: str, pod: Object) -> Object:
    # Pod by pod, one dead host would hold up an update for good. Running pods do not notice ours restart.
    return workload(
        kinds.DAEMON_SET, name, namespace, pod, updateStrategy={"rollingUpdate": {"maxUnavailable": "100%"}}
    )


def storage_class(name: str | None) -> Object:
    return {"storageClassName": name} if name else {}


def host_path(name: str, path: str, kind: str = "DirectoryOrCreate") -> Object:
    return {"name": name, "hostPath": {"path": path, "type": kind}}
