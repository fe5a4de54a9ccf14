"""Keeps every resource of a stack with no hosts on the cluster in which it was created."""

import functools
import json
import time

from trainyard.client.connection.binding import cluster_ids, note_ids, require_cluster
from trainyard.client.connection.cluster import Connection
from trainyard.client.provider.handler import UNKNOWN, PriorState, Properties, connection_of
from trainyard.common.kube.client import KubeError

CLUSTER_IDS = "clusterIds"


def require_same_cluster(prior: PriorState, inputs: Properties, may_be_down: bool = False) -> None:
    """Raises if the inputs lead to another cluster than the one in the resource's state."""
    if (known := prior.outputs.get(CLUSTER_IDS)) and _is_found_by_kubeconfig(inputs):
        try:
            _require_cluster(connection_of(inputs), _namespace(inputs), tuple(known), int(time.monotonic()))
        except KubeError as error:
            if not (may_be_down and error.is_transient):
                raise
            note_ids(connection_of(inputs).stack, known)


@functools.lru_cache(4)
def _require_cluster(connection: Connection, namespace: str, known: tuple[str, ...], _second: int) -> None:
    """Looks once a second, since a thousand runs may ask the same."""
    require_cluster(connection, namespace, known)
    note_ids(connection.stack, known)


def with_cluster_ids(outputs: Properties, inputs: Properties) -> Properties:
    """Returns the outputs with the ids of the cluster that the resource is in."""
    if not _is_found_by_kubeconfig(inputs) or (connection := connection_of(inputs)).not_ready_reason():
        return outputs
    note_ids(connection.stack, ids := cluster_ids(connection.kube(), _namespace(inputs)))
    return outputs | {CLUSTER_IDS: ids}


def _namespace(inputs: Properties) -> str:
    return str((json.loads(inputs["declaration"]) if "declaration" in inputs else inputs).get("namespace", ""))


def _is_found_by_kubeconfig(inputs: Properties) -> bool:
    given = inputs.get("connection", UNKNOWN)
    is_known = UNKNOWN not in (given, inputs.get("declaration"), inputs.get("namespace"))
    return bool(is_known and given["source"] == "kubeconfig")
