"""Kinds of objects, and where the API keeps them."""

from dataclasses import dataclass
from typing import Any, Self

from trainyard.common.api.job_kinds import JOB_KINDS
from trainyard.common.api.run import API_VERSION

Object = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str

    @classmethod
    def of(cls, value: Object) -> Self:
        return cls(value["apiVersion"], value["kind"])

    @property
    def plural(self) -> str:
        """Every kind in use forms it regularly, which saves asking the server."""
        name = self.name.lower()
        return f"{name[:-1]}ies" if name.endswith("y") else name + ("es" if name.endswith("s") else "s")

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ["namespaces", namespace] if namespace else []
        return "/".join(["", root, self.api_version, *scope, self.plural, *([name] if name else [])])

    def new(self, name: str, namespace: str | None = None, **fields: Any) -> Object:
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **fields}


def path_of(value: Object) -> str:
    return Kind.of(value).path(value["metadata"].get("namespace"), value["metadata"]["name"])


def title_of(value: Object) -> str:
    return f"{value['kind']} {value['metadata']['name']}"


UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
"""A field selector for pods."""


def condition(value: Object, wanted: str) -> Object | None:
    """The object's condition of that type, if it holds."""
    conditions = value.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == wanted and each["status"] == "True"), None)


def owner_reference(owner: Object) -> Object:
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "blockOwnerDeletion": True}


CONFIG_MAP = Kind("v1", "ConfigMap")
EVENT = Kind("v1", "Event")
NAMESPACE = Kind("v1", "Namespace")
NODE = Kind("v1", "Node")
POD = Kind("v1", "Pod")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount")
VOLUME = Kind("v1", "PersistentVolume")
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim")
DAEMON_SET = Kind("apps/v1", "DaemonSet")
DEPLOYMENT = Kind("apps/v1", "Deployment")
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
CLUSTER_ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding")
DEFINITION = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
MUTATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy")
POLICY_BINDING = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding")
CLUSTER_QUEUE = Kind("kueue.x-k8s.io/v1beta2", "ClusterQueue")
LOCAL_QUEUE = Kind("kueue.x-k8s.io/v1beta2", "LocalQueue")
RESOURCE_FLAVOR = Kind("kueue.x-k8s.io/v1beta2", "ResourceFlavor")
KUEUE_WORKLOAD = Kind("kueue.x-k8s.io/v1beta2", "Workload")
TRAIN_JOB = Kind("trainer.kubeflow.org/v1alpha1", "TrainJob")
TRAINING_RUNTIME = Kind("trainer.kubeflow.org/v1alpha1", "TrainingRuntime")
RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass")
OWN_JOBS = [Kind(kind.api_version, kind.name) for kind in JOB_KINDS.values()]
"""Those that a Run can hold."""
JOBS = [*OWN_JOBS, TRAIN_JOB]
RUN = Kind(API_VERSION, "Run")
