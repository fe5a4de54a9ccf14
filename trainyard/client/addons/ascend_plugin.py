"""Ascend's device plugin. The role `ascend` unpacks the user's copy on each host, so there is no image to build."""

import functools
from pathlib import Path

from trainyard.client.addons.parts import Addon, daemon_set, host_path, rule, service_account
from trainyard.client.build.catalog import DEBIAN, reference
from trainyard.client.runs.render.files import field_variable
from trainyard.client.system.files import sha256_of
from trainyard.common.api.run import DOMAIN, NPU
from trainyard.common.kube import kinds
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.project import Project

NPU_LABEL = f"{DOMAIN}/npus"
_NAME, _NAMESPACE = "ascend-device-plugin", "kube-system"
_DRIVER, _LOGS = "/usr/local/Ascend/driver", "/var/log/mindx-dl/devicePlugin"
# The plugin looks for its JSON tables in these places, and refuses files that others may write to.
_START = f"""
install --mode=550 /plugin/device-plugin /usr/local/bin/
find /plugin -maxdepth 1 -name '*.json' -exec install --mode=440 --target-directory=/usr/local {{}} +
[ ! -e /plugin/npu-nic-mapping.json ] || install -D --mode=440 --target-directory=/user/mindx-dl/npu /plugin/npu-nic-mapping.json
chmod 750 {_LOGS}
exec device-plugin -logFile={_LOGS}/devicePlugin.log
"""  # noqa: E501


def files_of(platform: PlatformSpec, project: Project) -> dict[str, Path]:
    """Returns the paths of the vendor's files that `ascend` names, by their keys in the stack file."""
    named = platform.cluster.ascend.files() if platform.cluster.ascend else {}
    return {key: project.root / Path(text).expanduser() for key, text in named.items()}


def vendor_files(platform: PlatformSpec, project: Project) -> dict[str, dict[str, str]]:
    """Returns the name and a hash of each of the vendor's files."""
    return {key: {"name": file.name, "key": _digest(file)} for key, file in files_of(platform, project).items()}


@functools.cache
def _digest(file: Path) -> str:
    """Returns the file's hash, or "" if it is missing: removing a host and `destroy` do not need the file."""
    return sha256_of(file)[:16] if file.is_file() else ""


def ascend_plugin(platform: PlatformSpec, project: Project) -> Addon:
    """Returns the add-on that offers the hosts' NPUs to the kubelet."""
    folders = {
        "sockets": "/var/lib/kubelet/device-plugins",
        "pod-resources": "/var/lib/kubelet/pod-resources",
        "logs": _LOGS,
    }
    read_only = {"driver": (_DRIVER, _DRIVER), "plugin": ("/usr/local/lib/trainyard/ascend-plugin", "/plugin")}
    container = {
        "name": _NAME,
        "image": reference(DEBIAN),
        "command": ["sh", "-ec", _START],
        "env": [
            field_variable("NODE_NAME", "spec.nodeName"),
            field_variable("HOST_IP", "status.hostIP"),
            {"name": "LD_LIBRARY_PATH", "value": f"{_DRIVER}/lib64:{_DRIVER}/lib64/driver:{_DRIVER}/lib64/common"},
            {
                "name": "TRAINYARD_PLUGIN",
                "value": vendor_files(platform, project)["device_plugin"]["key"],
            },  # a new hash restarts the pod
        ],
        "securityContext": {"privileged": True},
        "volumeMounts": [
            *({"name": name, "mountPath": path} for name, path in folders.items()),
            *({"name": name, "mountPath": path, "readOnly": True} for name, (_, path) in read_only.items()),
        ],
    }
    pod = {
        "serviceAccountName": _NAME,
        "nodeSelector": {NPU_LABEL: "true"},
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            *(host_path(name, path) for name, path in folders.items()),
            *(host_path(name, path, "Directory") for name, (path, _) in read_only.items()),
        ],
    }
    rules = [
        rule("", "configmaps", "create get list update watch"),
        rule("", "events", "create"),
        rule("", "nodes nodes/status", "get patch update"),
        rule("", "nodes/proxy", "get"),
        rule("", "pods", "get list patch update watch"),
    ]
    objects = [
        kinds.CLUSTER_ROLE.new(_NAME, rules=rules),
        *service_account(_NAME, _NAMESPACE),
        daemon_set(_NAME, _NAMESPACE, pod),
    ]
    npus = {name: count for name in platform.in_service() if (count := platform.hosts[name].npus)}
    return Addon(_NAME, [DEBIAN], objects, gpus=npus, resource=NPU)
