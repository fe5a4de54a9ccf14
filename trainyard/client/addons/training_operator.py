"""Kubeflow's training-operator, with its webhook."""

import json

from trainyard.client.addons.parts import (
    NAME_LABEL,
    OPERATOR_ADDON,
    UNPRIVILEGED,
    Addon,
    on_control_host,
    probes,
    service_account,
    workload,
)
from trainyard.client.build.catalog import (
    DEBIAN,
    KUBECTL_DELIVERY,
    OPERATOR,
    OPERATOR_MANIFESTS,
    reference,
)
from trainyard.client.runs.render.files import field_variable
from trainyard.common.api.run import HELPER_REFERENCE, RENDEZVOUS_ANNOTATION, wait_for_dns_command
from trainyard.common.kube import kinds
from trainyard.common.kube.kinds import Kind, Object
from trainyard.spec.platform.cluster import PlatformSpec

# The operator has these names built in.
_NAME, _NAMESPACE = "training-operator", "kubeflow"
CERTIFICATE_SECRET = "training-operator-webhook-cert"
_WEBHOOKS = "validator.training-operator.kubeflow.org"

# Replaces the operator's default init container, which needs Alpine's nslookup, polls every 2 s, and gives up on
# a master that pulls a large image.
_WAIT_FOR_MASTER = {
    "name": "init-pytorch",
    "image": HELPER_REFERENCE,
    "command": ["sh", "-c", '[ -n "$MEETS" ] || exec "$@"', "wait", *wait_for_dns_command("{{.MasterAddr}}")],
    "env": [field_variable("MEETS", f"metadata.annotations['{RENDEZVOUS_ANNOTATION}']")],
}


def training_operator(platform: PlatformSpec) -> Addon:
    """Returns the add-on that runs the training-operator."""
    container = {
        "name": _NAME,
        "image": reference(OPERATOR),
        "args": [f"--mpi-kubectl-delivery-image={reference(KUBECTL_DELIVERY)}"],
        "env": [field_variable("MY_POD_NAMESPACE", "metadata.namespace")],
        **probes({"httpGet": {"path": "/readyz", "port": 8081}}),
        "securityContext": UNPRIVILEGED,
        "volumeMounts": [
            {"name": "certificates", "mountPath": "/tmp/k8s-webhook-server/serving-certs", "readOnly": True},
            {"name": "settings", "mountPath": "/etc/config"},
        ],
    }
    pod = on_control_host(platform) | {
        "serviceAccountName": _NAME,
        "containers": [container],
        "volumes": [
            {"name": "certificates", "secret": {"secretName": CERTIFICATE_SECRET}},
            {"name": "settings", "configMap": {"name": _NAME}},
        ],
    }
    service = {"selector": {NAME_LABEL: _NAME}, "ports": [{"name": "webhook", "port": 443, "targetPort": 9443}]}
    objects = [
        kinds.NAMESPACE.new(_NAMESPACE),
        *service_account(_NAME, _NAMESPACE),
        kinds.SECRET.new(CERTIFICATE_SECRET, _NAMESPACE),  # filled outside the state
        kinds.CONFIG_MAP.new(_NAME, _NAMESPACE, data={"initContainer.yaml": json.dumps([_WAIT_FOR_MASTER])}),
        kinds.SERVICE.new(_NAME, _NAMESPACE, spec=service),
        workload(kinds.DEPLOYMENT, _NAME, _NAMESPACE, pod, replicas=1, strategy={"type": "Recreate"}),
    ]
    return Addon(OPERATOR_ADDON, [OPERATOR, DEBIAN, KUBECTL_DELIVERY], objects, generated=OPERATOR_MANIFESTS.key)


def generated_objects() -> list[Object]:
    """Returns the CRDs, the ClusterRole and the webhooks. `OPERATOR_MANIFESTS` must have been built."""
    objects: list[Object] = json.loads((OPERATOR_MANIFESTS.folder / "manifests.json").read_text())
    for value in objects:
        if Kind.of(value) == kinds.CLUSTER_ROLE:
            value["metadata"]["name"] = _NAME
        if Kind.of(value) == kinds.WEBHOOKS:
            value["metadata"]["name"] = _WEBHOOKS
            for hook in value["webhooks"]:
                hook["clientConfig"]["service"] |= {"name": _NAME, "namespace": _NAMESPACE}
    return objects
