"""trainyard's own controller, and the `Run` kind that it serves."""

import json

from trainyard.client.addons.notify import routes_of
from trainyard.client.addons.parts import (
    NAME_LABEL,
    UNPRIVILEGED,
    Addon,
    host_path,
    on_control_host,
    probes,
    rule,
    service_account,
    storage_class,
    workload,
)
from trainyard.client.addons.proxy import proxy_settings
from trainyard.client.addons.repair import repair_settings
from trainyard.client.build.catalog import CONTROLLER, SUPERVISOR, reference
from trainyard.client.runs.render.files import field_variable
from trainyard.client.volumes.objects import hdfs_settings, shared_volumes
from trainyard.common.api.cloud import PULL_SECRET
from trainyard.common.api.notify import NOTIFY_SECRET
from trainyard.common.api.proxy_login import PROXY_SECRET
from trainyard.common.api.run import CONTROLLER_NAME, DOMAIN, SYSTEM_NAMESPACE
from trainyard.common.api.settings import HOST_VARIABLE, SETTINGS_VARIABLE
from trainyard.common.api.store import FOLDER, HEALTH_PATH, POD_PORT, PORT
from trainyard.common.api.team import REGISTRY_SECRET
from trainyard.common.kube import kinds
from trainyard.common.kube.kinds import Object
from trainyard.spec.platform.cluster import Addons, PlatformSpec

_NAME, _NAMESPACE = CONTROLLER_NAME, SYSTEM_NAMESPACE
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def run_controller(platform: PlatformSpec) -> Addon:
    """Returns the add-on that runs trainyard's controller, with the `Run` CRD and the controller's permissions."""
    has_login = bool(platform.cluster.proxy and platform.cluster.proxy.password)
    routes = routes_of(platform)
    rules = [
        rule(DOMAIN, "runs", "get list watch"),
        rule(DOMAIN, "runs/status runs/finalizers", "update"),
        *(rule(kind.api_version.partition("/")[0], kind.plural, "create delete list watch") for kind in kinds.JOBS),
        rule("", "pods", "delete list patch watch"),
        rule("", "pods/log", "get"),
        rule("", "pods/ephemeralcontainers", "patch"),
        rule("", "configmaps events", "list"),
        rule("", "nodes", "list watch"),
        rule("", "persistentvolumeclaims", "get"),
        rule("", "secrets", "get") | {"resourceNames": [PULL_SECRET]},
        rule("", "serviceaccounts", "get"),
        rule("", "nodes", "patch") if platform.hosts else rule("karpenter.sh", "nodepools", "list"),
        *([rule("", "secrets", "get") | {"resourceNames": [REGISTRY_SECRET]}] if platform.teams else []),
        *([rule("", "secrets", "create get patch") | {"resourceNames": [PROXY_SECRET]}] if has_login else []),
        *([rule("", "secrets", "get") | {"resourceNames": [NOTIFY_SECRET]}] if routes else []),
        rule("kueue.x-k8s.io", "localqueues", "get list"),
        rule("kueue.x-k8s.io", "workloads workloads/status", "create delete list patch update watch"),
        rule("trainer.kubeflow.org", "trainingruntimes", "create patch delete"),
    ]
    with_store = {"image": reference(CONTROLLER), "volumeMounts": [{"name": "store", "mountPath": FOLDER}]}
    container = with_store | {
        "name": "controller",
        "securityContext": UNPRIVILEGED,
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}},
        **probes({"tcpSocket": {"port": POD_PORT}}),
        # Restart only after two minutes of failures, since a host that is busy with training answers late.
        "livenessProbe": {
            "httpGet": {"path": HEALTH_PATH, "port": POD_PORT},
            "timeoutSeconds": 10,
            "failureThreshold": 12,
        },
    }
    settings = proxy_settings(platform) | {
        "supervisor": reference(SUPERVISOR),
        "sharedVolumes": shared_volumes(platform),
    }
    if has_login:
        settings["proxyLogin"] = True
    if routes:
        settings["receivers"] = routes
    if platform.cluster.repository:
        settings["repository"] = platform.cluster.repository
    if volumes := hdfs_settings(platform):
        settings["volumes"] = volumes
    if platform.hosts:
        settings["ownsNodes"] = True
    if platform.hosts and platform.cluster.repair:
        settings["repair"] = repair_settings(platform)
    if platform.cluster.operator == "trainer":
        settings["trainer"] = True
    container["env"] = [
        {"name": SETTINGS_VARIABLE, "value": json.dumps(settings)},
        field_variable(HOST_VARIABLE, "status.hostIP"),
    ]
    # The kubelet creates the folder as root, so an init container gives it to the controller's user.
    chown_store = with_store | {
        "name": "own-store",
        "command": ["install", "--directory", "--mode=700", f"--owner={UNPRIVILEGED['runAsUser']}", FOLDER],
        "securityContext": {"runAsUser": 0},
    }
    pod = on_control_host(platform) | {
        "serviceAccountName": _NAME,
        "initContainers": [chown_store],
        "containers": [container],
        "volumes": [
            host_path("store", FOLDER)
            if platform.hosts
            else {"name": "store", "persistentVolumeClaim": {"claimName": _NAME}}
        ],
    }
    # With a name or a second port, the Service would need another proxy path, which no member's role allows.
    port = {"port": PORT, "targetPort": POD_PORT}
    objects = [
        _definition(),
        *(kinds.NAMESPACE.new(name) for name in sorted({_NAMESPACE, platform.cluster.namespace})),
        kinds.CLUSTER_ROLE.new(_NAME, rules=rules),
        *service_account(_NAME, _NAMESPACE),
        *([_store_claim(platform.cluster.addons)] if platform.cluster.addons else []),
        kinds.SERVICE.new(_NAME, _NAMESPACE, spec={"selector": {NAME_LABEL: _NAME}, "ports": [port]}),
        workload(kinds.DEPLOYMENT, _NAME, _NAMESPACE, pod, replicas=1, strategy={"type": "Recreate"}),
    ]
    return Addon("run-controller", [CONTROLLER, SUPERVISOR], objects)


def _store_claim(addons: Addons) -> Object:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "24Gi"}}}
    return kinds.VOLUME_CLAIM.new(_NAME, _NAMESPACE, spec=spec | storage_class(addons.storage_class))


def _definition() -> Object:
    text, count = {"type": "string"}, {"type": "integer", "minimum": 0}
    required = {
        "owner": text,
        "attempt": count | {"x-kubernetes-validations": [{"rule": "self >= oldSelf", "message": "cannot go down"}]},
        "fingerprint": text,
        "codeDigest": text,
        "job": _ANYTHING,
        "after": {"type": "array", "items": text},
        "retries": count,
        "deadlineSeconds": count,
    }
    spec = _ANYTHING | {"required": list(required), "properties": required}
    columns = {"State": "state", "Attempt": "attempt", "Message": "message"}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {
                "type": "object",
                "required": ["spec"],
                "properties": {"spec": spec, "status": _ANYTHING},
            }
        },
        "additionalPrinterColumns": [
            {"name": name, "type": "string", "jsonPath": f".status.{field}"} for name, field in columns.items()
        ],
    }
    names = {"kind": "Run", "plural": "runs", "singular": "run"}
    return kinds.DEFINITION.new(
        f"runs.{DOMAIN}", spec={"group": DOMAIN, "scope": "Namespaced", "names": names, "versions": [version]}
    )
