"""NVIDIA's device plugin, which offers each host's GPUs to the kubelet."""

from trainyard.addons.parts import Addon, host_path, workload
from trainyard.artifacts.catalog import DEVICE_PLUGIN, reference
from trainyard.kube import kinds
from trainyard.spec.cluster import Site

_NAME = "nvidia-device-plugin"
_SOCKETS = "/var/lib/kubelet/device-plugins"


def device_plugin(site: Site) -> Addon:
    settings = {
        "DEVICE_DISCOVERY_STRATEGY": "nvml",
        # For NVIDIA's runtime, which gives the plugin the device files by these.
        "NVIDIA_VISIBLE_DEVICES": "all",
        "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
    }
    container = {
        "name": _NAME,
        "image": reference(DEVICE_PLUGIN),
        "env": [{"name": name, "value": value} for name, value in settings.items()],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "sockets", "mountPath": _SOCKETS},
            {"name": "driver", "mountPath": "/driver-root", "readOnly": True},
        ],
    }
    pod = {
        "automountServiceAccountToken": False,
        "hostNetwork": True,  # it uses no network, and so need not wait for one
        "nodeSelector": {"nvidia.com/gpu.present": "true"},
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [host_path("sockets", _SOCKETS, "Directory"), host_path("driver", "/", "Directory")],
    }
    gpus = {name: host.gpus for name, host in site.hosts.items() if host.gpus}
    return Addon(_NAME, [DEVICE_PLUGIN], [workload(kinds.DAEMON_SET, _NAME, "kube-system", pod)], gpus=gpus)
