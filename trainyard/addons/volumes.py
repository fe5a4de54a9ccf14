"""How pods reach a volume that their host has."""

from trainyard.kube import kinds
from trainyard.kube.kinds import Object
from trainyard.spec.cluster import Site
from trainyard.spec.volumes import HostPathVolume, files_folder

# Kubernetes wants a size, and enforces none on a host path.
_SIZE = {"storage": "1Pi"}


def volume_objects(name: str, site: Site) -> list[Object]:
    namespace = site.cluster.namespace
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume_name = f"{namespace}.{name}"
    volume = shared | {
        "capacity": _SIZE,
        "persistentVolumeReclaimPolicy": "Retain",
        "hostPath": {"path": files_folder(name), "type": "Directory"},
        "claimRef": {"name": name, "namespace": namespace},
    }
    if isinstance(declared := site.volumes[name], HostPathVolume):
        on_hosts = {"key": "kubernetes.io/hostname", "operator": "In", "values": sorted(set(declared.hosts))}
        volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_hosts]}]}}
    claim = shared | {"volumeName": volume_name, "resources": {"requests": _SIZE}}
    return [
        kinds.NAMESPACE.new(namespace),
        kinds.VOLUME.new(volume_name, spec=volume),
        kinds.VOLUME_CLAIM.new(name, namespace, spec=claim),
    ]
