"""What each host does for YARN, as the roles' variables."""

from typing import Any

from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.platform.volumes import HdfsVolume, hadoop_folder
from trainyard.spec.platform.yarn import own_yarn, resourcemanager_of, yarn_hosts
from trainyard.spec.values import mebibytes_of

_SHARE_BESIDE_PODS, _SHARE_ALONE = 0.5, 0.8


def yarn_variables(platform: PlatformSpec, name: str) -> dict[str, Any]:
    """Returns the host's variables for YARN: the clusters that it uses, its part in one, and its resources."""
    host, is_own = platform.hosts[name], name in yarn_hosts(platform)
    clients = {
        volume: {
            "name": volume,
            "address": platform.hosts[lead].address if lead in platform.hosts else lead,
            "is_deployed": lead in platform.hosts,
            "config": hadoop_folder(volume),
            **declared.model_dump(include={"yarn_port", "yarn_http_port", "user", "allow"}),
        }
        for volume, declared in platform.volumes_of(HdfsVolume).items()
        if (lead := resourcemanager_of(platform, declared)) and (is_own or "worker" in host.roles)
    }
    share = {
        "mebibytes": host.yarn.memory and mebibytes_of(host.yarn.memory),
        "cores": host.yarn.cpu,
        "by_default": _SHARE_ALONE if set(host.roles) == {"yarn"} else _SHARE_BESIDE_PODS,
    }
    return {
        "clients": list(clients.values()),
        "own": next((clients[volume] for volume in own_yarn(platform) if is_own), None),
        "leads": name in own_yarn(platform).values(),
        "share": share if "yarn" in host.roles else None,
    }
