"""Keeps a node's labels, taints and cordon as declared. Only what trainyard set is ever removed."""

import json
from collections.abc import Collection, Mapping
from typing import Any, TypedDict

from trainyard.client.hosts.variables import CONTROL_TAINT
from trainyard.client.system.waiting import wait_until
from trainyard.common.api.run import DOMAIN
from trainyard.common.kube.cache import ClusterCache
from trainyard.common.kube.client import Kube, transient_as_reason
from trainyard.common.kube.kinds import Object

ANNOTATION = f"{DOMAIN}/marks"
_SECONDS = 120


class Declared(TypedDict):
    """Holds the node's metadata that comes straight from the stack file."""

    labels: dict[str, str]
    taints: list[dict[str, str]]
    maintenance: bool


class Prepared(TypedDict):
    """Holds the labels and settings that are true only once the roles have run on the host."""

    labels: dict[str, str]
    settled: dict[str, Any]


def record_of(node: Object) -> dict[str, Any]:
    """Returns the annotation in which trainyard records what it has set on the node."""
    record: dict[str, Any] = json.loads(node["metadata"].get("annotations", {}).get(ANNOTATION, "{}"))
    return record


def node_patch(node: Object, declared: Declared, prepared: Prepared | None, is_held: bool) -> Object | None:
    """Returns the merge patch that the node needs, or None. `is_held` cordons it while it waits for a change."""
    before, spec, labels = record_of(node), node.get("spec", {}), node["metadata"].get("labels", {})
    prepared = prepared or before.get("prepared")
    wanted_labels = declared["labels"] | (prepared["labels"] if prepared else {})
    ours = {(each["key"], each["effect"]) for each in [*before.get("taints", []), *declared["taints"], CONTROL_TAINT]}
    taints = [each for each in spec.get("taints", []) if (each["key"], each["effect"]) not in ours] + declared["taints"]
    cordoned_by_others = bool(spec.get("unschedulable")) and not before.get("cordoned")
    cordoned = declared["maintenance"] or is_held
    record = {
        "labels": sorted(wanted_labels),
        "taints": declared["taints"],
        "cordoned": cordoned and not cordoned_by_others,
        "prepared": prepared,
    }
    label_changes = dict.fromkeys(before.get("labels", [])) | wanted_labels
    is_same = (
        record == before
        and all(labels.get(key) == value for key, value in label_changes.items())
        and sorted(map(_text, taints)) == sorted(map(_text, spec.get("taints", [])))
        and (cordoned or cordoned_by_others) == bool(spec.get("unschedulable"))
    )
    if is_same:
        return None
    metadata = {"labels": label_changes, "annotations": {ANNOTATION: json.dumps(record)}}
    return {
        # The taints are replaced as one list, so the patch must fail if they have changed meanwhile.
        "metadata": metadata | {"resourceVersion": node["metadata"].get("resourceVersion")},
        "spec": {"taints": taints, "unschedulable": cordoned or cordoned_by_others},
    }


def _text(taint: Mapping[str, str]) -> str:
    return f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"


def apply_node_metadata(
    kube: Kube,
    declared: Mapping[str, Declared],
    prepared: Mapping[str, Prepared] | None = None,
    held: Collection[str] = (),
    dry_run: bool = False,
) -> list[str]:
    """Patches the nodes, and returns the names of those that differed. It waits for the `prepared` ones to appear."""
    changed: set[str] = set()

    def not_ready_reason() -> str | None:
        nodes = ClusterCache(kube).nodes()
        for name in sorted(declared.keys() & nodes.keys()):
            if change := node_patch(nodes[name], declared[name], (prepared or {}).get(name), name in held):
                changed.add(name)
                if not dry_run:
                    kube.merge(nodes[name], change)
        missing = sorted((prepared or {}).keys() - nodes.keys())
        return f"{', '.join(missing)} did not appear in the cluster" if missing and not dry_run else None

    wait_until(lambda: transient_as_reason(not_ready_reason), _SECONDS, interval=0.5)
    return sorted(changed)
