"""Renders what `shard` adds to training pods: an init container that lays out each rank's part, and its mounts."""

import json
from dataclasses import dataclass, field

from lightkube.utils.quantity import parse_quantity

from trainyard.client.pod_programs import python_command, shell_command
from trainyard.client.runs.render.commands import escape_dollars
from trainyard.client.runs.render.context import RenderContext
from trainyard.client.runs.render.files import Items, field_variable
from trainyard.common.api.run import BATCH_INDEX_LABEL, INDEX_LABEL, PYTHON_REFERENCE, SHARD_CONTAINER
from trainyard.pod.api import OWN_FOLDER
from trainyard.spec.derive.roles import kind_of, ranks_in_pod, training_pods
from trainyard.spec.platform.volumes import STORAGE_ROOT
from trainyard.spec.run import RoleName, RunSpec
from trainyard.spec.values import quantity_of

_PARTS = {"name": "trainyard-shard", "mountPath": f"{OWN_FOLDER}/shard"}
_COPIES = {"name": "trainyard-copies", "mountPath": f"{OWN_FOLDER}/copies"}
_VOLUME = f"{OWN_FOLDER}/volume"


@dataclass(frozen=True)
class ShardingParts:
    init_containers: Items = field(default_factory=list)
    volumes: Items = field(default_factory=list)
    mounts: Items = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def with_own_shard(spec: RunSpec, words: list[str]) -> list[str]:
    """Wraps the command of each rank so that its variables point to that rank's shard, if the run has `shard`."""
    return shell_command("own_shard", *words) if spec.shard else words


def sharding(spec: RunSpec, context: RenderContext, role: RoleName) -> ShardingParts:
    """Returns the containers, volumes, mounts and variables for one role's pods. `spec` is the whole run."""
    kind, pods = kind_of(spec), training_pods(spec)
    if (shard := spec.shard) is None or role not in pods:
        return ShardingParts()
    settings = shard.model_dump(include={"volume", "folder", "by", "pattern", "header"}) | {
        "top": _VOLUME,
        "parts": _PARTS["mountPath"],
        "pods": [[count, ranks_in_pod(spec, each)] for each, count in pods.items()],
        "first_pod": sum(list(pods.values())[: list(pods).index(role)]),
        "copies": _COPIES["mountPath"] if shard.local_copy else None,
        "copy_limit": int(parse_quantity(quantity_of(shard.copy_limit)) or 0),
    }
    mounts: Items = [{"name": shard.volume, "mountPath": _VOLUME, "readOnly": True}, _PARTS]
    mounts += [_COPIES] if shard.local_copy else []
    identity = [
        field_variable("TRAINYARD_POD", f"metadata.labels['{BATCH_INDEX_LABEL if kind == 'batch' else INDEX_LABEL}']"),
        field_variable("TRAINYARD_LEASE", "metadata.uid"),
    ]
    layout = {
        "name": SHARD_CONTAINER,
        "image": PYTHON_REFERENCE,
        "command": [escape_dollars(word) for word in python_command("shard", json.dumps(settings))],
        "env": identity,
        "volumeMounts": mounts,
    }
    volumes: Items = [{"name": _PARTS["name"], "emptyDir": {}}]
    containers: Items = [layout]
    if shard.local_copy:
        as_root = {"securityContext": {"runAsUser": 0, "runAsNonRoot": False}}  # the kubelet makes the folder for root
        lease = {"name": "trainyard-lease", "image": context.helper_image, "restartPolicy": "Always"}
        lease_settings = {
            "command": [escape_dollars(word) for word in shell_command("lease")],
            "env": identity,
            "volumeMounts": [_COPIES],
        }
        containers = [lease | lease_settings | as_root, layout | as_root]
        folder = {"path": f"{STORAGE_ROOT}/.copies/{context.namespace}", "type": "DirectoryOrCreate"}
        volumes.append({"name": _COPIES["name"], "hostPath": folder})
    first = f"{_PARTS['mountPath']}/0"
    variables = {"TRAINYARD_SHARD": first, "TRAINYARD_SHARD_LIST": f"{first}.txt"}
    return ShardingParts(containers, volumes, [mount | {"readOnly": True} for mount in mounts], variables)
