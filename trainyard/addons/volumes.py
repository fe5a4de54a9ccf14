"""How pods reach a volume that their host has."""

from trainyard.addons.parts import storage_class
from trainyard.kube import kinds
from trainyard.kube.kinds import Object
from trainyard.spec.cluster import Site
from trainyard.spec.values import quantity_of
from trainyard.spec.volumes import ClaimVolume, HostPathVolume, files_folder

# Kubernetes wants a size, and enforces none on a host path.
_SIZE = {"storage": "1Pi"}


def volume_objects(name: str, site: Site) -> list[Object]:
    namespace = site.cluster.namespace
    if isinstance(declared := site.volumes[name], ClaimVolume):
        return [kinds.NAMESPACE.new(namespace), _claim(name, namespace, declared)]
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume_name = f"{namespace}.{name}"
    volume = shared | {
        "capacity": _SIZE,
        "persistentVolumeReclaimPolicy": "Retain",
        "hostPath": {"path": files_folder(name), "type": "Directory"},
        "claimRef": {"name": name, "namespace": namespace},
    }
    if isinstance(declared, HostPathVolume):
        on_hosts = {"key": "kubernetes.io/hostname", "operator": "In", "values": sorted(set(declared.hosts))}
        volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_hosts]}]}}
    claim = shared | {"volumeName": volume_name, "resources": {"requests": _SIZE}}
    return [
        kinds.NAMESPACE.new(namespace),
        kinds.VOLUME.new(volume_name, spec=volume),
        kinds.VOLUME_CLAIM.new(name, namespace, spec=claim),
    ]


def _claim(name: str, namespace: str, volume: ClaimVolume) -> Object:
    """With no `spec` if it is only to be looked for."""
    if volume.size is None:
        return kinds.VOLUME_CLAIM.new(name, namespace)
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": quantity_of(volume.size)}}}
    return kinds.VOLUME_CLAIM.new(name, namespace, spec=spec | storage_class(volume.storage_class))
