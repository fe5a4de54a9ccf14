"""trainyard's own controller, and the `Run` kind that it serves."""

from trainyard.addons.parts import ON_CONTROL_HOST, UNPRIVILEGED, Addon, account, rule, workload
from trainyard.artifacts.catalog import CONTROLLER, reference
from trainyard.kube import kinds
from trainyard.kube.kinds import Object
from trainyard.run_api import DOMAIN
from trainyard.spec.cluster import Site

_NAME, _NAMESPACE = "trainyard-controller", "trainyard-system"
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def run_controller(site: Site) -> Addon:
    rules = [
        rule(DOMAIN, "runs", "get list watch"),
        rule(DOMAIN, "runs/status runs/finalizers", "update"),
        rule("kubeflow.org", "pytorchjobs", "create delete list watch"),
        rule("", "pods", "delete list watch"),
        rule("", "pods/log nodes", "get"),
        rule("", "configmaps", "create delete patch"),
    ]
    container = {
        "name": "controller",
        "image": reference(CONTROLLER),
        "securityContext": UNPRIVILEGED,
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}},
    }
    pod = ON_CONTROL_HOST | {"serviceAccountName": _NAME, "containers": [container]}
    objects = [
        _definition(),
        *(kinds.NAMESPACE.new(name) for name in sorted({_NAMESPACE, site.cluster.namespace})),
        kinds.CLUSTER_ROLE.new(_NAME, rules=rules),
        *account(_NAME, _NAMESPACE, _NAME),
        workload(kinds.DEPLOYMENT, _NAME, _NAMESPACE, pod, strategy={"type": "Recreate"}),
    ]
    return Addon("run-controller", [CONTROLLER], objects)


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
