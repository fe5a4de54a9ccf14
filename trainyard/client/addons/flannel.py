"""Flannel, which provides the pod network."""

import json

from trainyard.client.addons.parts import Addon, daemon_set, host_path, rule, service_account
from trainyard.client.build.catalog import FLANNEL, reference
from trainyard.client.runs.render.files import field_variable
from trainyard.common.kube import kinds
from trainyard.spec.platform.cluster import PlatformSpec

_NAME, _NAMESPACE = "flannel", "kube-flannel"


def flannel(platform: PlatformSpec) -> Addon:
    """Returns the add-on that runs Flannel with VXLAN on every node."""
    network = {"Network": platform.cluster.pod_subnet, "Backend": {"Type": "vxlan"}}
    container = {
        "name": _NAME,
        "image": reference(FLANNEL),
        # Use the interface that has the declared address. The default route may use another.
        "args": ["--kube-subnet-mgr", "--ip-masq", "--iface=$(HOST_IP)"],
        "env": [
            field_variable("POD_NAME", "metadata.name"),
            field_variable("POD_NAMESPACE", "metadata.namespace"),
            field_variable("HOST_IP", "status.hostIP"),
        ],
        "lifecycle": {"postStart": {"exec": {"command": ["write-cni-config"]}}},
        "securityContext": {"capabilities": {"add": ["NET_ADMIN", "NET_RAW"]}},
        "resources": {"requests": {"cpu": "50m", "memory": "50Mi"}},
        "volumeMounts": [
            {"name": "settings", "mountPath": "/etc/kube-flannel"},
            {"name": "lease", "mountPath": "/run/flannel"},
            {"name": "cni", "mountPath": "/etc/cni/net.d"},
            {"name": "iptables-lock", "mountPath": "/run/xtables.lock"},
        ],
    }
    pod = {
        "serviceAccountName": _NAME,
        "hostNetwork": True,
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            {"name": "settings", "configMap": {"name": _NAME}},
            host_path("lease", "/run/flannel"),
            host_path("cni", "/etc/cni/net.d"),
            host_path("iptables-lock", "/run/xtables.lock", "FileOrCreate"),
        ],
    }
    rules = [rule("", "pods", "get"), rule("", "nodes", "get list watch"), rule("", "nodes/status", "patch")]
    objects = [
        kinds.NAMESPACE.new(_NAMESPACE),
        kinds.CLUSTER_ROLE.new(_NAME, rules=rules),
        *service_account(_NAME, _NAMESPACE),
        kinds.CONFIG_MAP.new(_NAME, _NAMESPACE, data={"net-conf.json": json.dumps(network)}),
        daemon_set(_NAME, _NAMESPACE, pod),
    ]
    return Addon(_NAME, [FLANNEL], objects)
