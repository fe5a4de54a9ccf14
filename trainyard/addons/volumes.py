"""How pods reach a volume that every worker has mounted."""

from trainyard.kube import kinds
from trainyard.kube.kinds import Object
from trainyard.spec.cluster import files_folder

# Kubernetes wants a size, and enforces none on a host path.
_SIZE = {"storage": "1Pi"}


def volume_objects(name: str, namespace: str) -> list[Object]:
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume_name = f"{namespace}.{name}"
    volume = shared | {
        "capacity": _SIZE,
        "persistentVolumeReclaimPolicy": "Retain",
        "hostPath": {"path": files_folder(name), "type": "Directory"},
        "claimRef": {"name": name, "namespace": namespace},
    }
    claim = shared | {"volumeName": volume_name, "resources": {"requests": _SIZE}}
    return [
        kinds.NAMESPACE.new(namespace),
        kinds.VOLUME.new(volume_name, spec=volume),
        kinds.VOLUME_CLAIM.new(name, namespace, spec=claim),
    ]
