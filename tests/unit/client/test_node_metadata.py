"""Labels, taints and cordons: trainyard's follow the file, and those of others stay."""

from typing import Any

from trainyard.client.hosts.node_metadata import Declared, node_patch

PLAIN: Declared = {"labels": {}, "taints": [], "maintenance": False}
THEIRS = {"key": "theirs", "effect": "NoSchedule"}


def marked(node: dict[str, Any], declared: Declared, is_held: bool = False) -> dict[str, Any]:
    change = node_patch(node, declared, None, is_held)
    if change is None:
        return node
    labels = {key: value for key, value in (node["metadata"]["labels"] | change["metadata"]["labels"]).items() if value}
    after = {"metadata": change["metadata"] | {"labels": labels}, "spec": change["spec"]}
    assert node_patch(after, declared, None, is_held) is None
    return after


def test_only_what_was_declared_is_taken_off() -> None:
    node = {"metadata": {"labels": {"theirs": "1"}}, "spec": {"taints": [THEIRS]}}
    ours = {"key": "team", "value": "nlp", "effect": "NoSchedule"}
    node = marked(node, {"labels": {"rack": "a"}, "taints": [ours], "maintenance": True})
    assert node["spec"] == {"taints": [THEIRS, ours], "unschedulable": True}
    node = marked(node, PLAIN)
    assert (node["metadata"]["labels"], node["spec"]) == ({"theirs": "1"}, {"taints": [THEIRS], "unschedulable": False})


def test_somebody_elses_cordon_outlasts_ours() -> None:
    node = {"metadata": {"labels": {}}, "spec": {"unschedulable": True}}
    assert marked(marked(node, PLAIN | {"maintenance": True}), PLAIN)["spec"]["unschedulable"]


def test_a_hold_that_an_interrupted_up_left_is_lifted() -> None:
    held = marked({"metadata": {"labels": {}}, "spec": {}}, PLAIN, is_held=True)
    assert (held["spec"]["unschedulable"], marked(held, PLAIN)["spec"]["unschedulable"]) == (True, False)
