import ast
import json
import ssl
from typing import Any

import pytest

from tests.unit.client.test_page import MARKUP, Tags
from tests.unit.conftest import HOSTS, Load
from trainyard.client.federation.render import adapter
from trainyard.client.observe.layout import Layout
from trainyard.client.observe.page import page
from trainyard.client.runs.declaration import Declaration, declarations
from trainyard.client.runs.summary import status_text
from trainyard.coordinator.keys import invitation_for, token_of
from trainyard.pod.federation.invitation import invitation_in
from trainyard.spec.loading.problems import StackError

SECRET = {"secure": "v1:a"}
COORDINATE = {"address": "head:30443", "key": SECRET, "sites": ["north", "south"]}
SITE = {"image": "pytorch", "command": ["python", "train.py"], "nodes": 2}


def hub(**settings: Any) -> dict[str, Any]:
    return {"federation": {"coordinate": COORDINATE | settings}, "output": "data"}


def site(**settings: Any) -> dict[str, Any]:
    return SITE | {"federation": {"join": {"invitation": SECRET} | settings}}


def declared(load: Load, **runs: dict[str, Any]) -> Declaration:
    return declarations(load(f"{HOSTS}trainyard:runs: {json.dumps(runs)}"))["a"]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (hub(key=None), "key: is not set yet"),
        (hub(key="in clear text"), "key: "),
        (hub(address="head:443"), "needs a port from 30000"),
        (hub(address="head"), "is not HOST:PORT"),
        (hub(least_sites=3), "has 2, and `least_sites` is 3"),
        (hub(sites=["north", "south", "north"]), "has north twice"),
        (hub(round=3), "rounds"),
        (hub() | {"output": None}, "output: is required"),
        (hub() | {"image": "mine/server:1", "command": "serve", "ports": [1]}, "has a server of its own"),
        (hub(address="head:30999"), "has the port 30999 too"),
        (site(invitation=None), "invitation: is not set yet"),
        (site(mapping={"a.*": "b"}), "has 1 of `\\*`"),
        (site(mapping={"a": {"axes": [1, 1]}}), "each of 0 to 1 once"),
        (SITE | {"federation": {"join": None}}, "either `coordinate` or `join`"),
    ],
)
def test_what_cannot_work_is_refused(load: Load, run: dict[str, Any], message: str) -> None:
    with pytest.raises(StackError, match=message):
        declared(load, a=run, other=hub(address="head:30999"))


def test_guests_and_secrets_change_no_declaration(load: Load) -> None:
    def fingerprints(*runs: dict[str, Any]) -> int:
        return len({declared(load, a=run).fingerprint for run in runs})

    assert fingerprints(hub(), hub(sites=["east", "west", "north"]), hub(key={"secure": "v1:b"})) == 1
    assert fingerprints(site(), site(invitation={"secure": "v1:b"})) == 1
    assert fingerprints(hub(), hub(rounds=3), site(), site(metrics=[]), SITE) == 5


def test_only_a_coordinator_opens_a_port(load: Load) -> None:
    assert declared(load, a=hub(address="h:443", node_port=31000)).options == {
        "door": {"port": 8443, "nodePort": 31000}
    }
    participant = declared(load, a=site())
    assert participant.options == {}
    for role in participant.job["spec"]["pytorchReplicaSpecs"].values():
        assert adapter() in role["template"]["metadata"]["annotations"].values()
    assert ast.parse(adapter(), feature_version=(3, 7)).body
    assert "from trainyard" not in adapter()


def test_invitations_that_sites_hold_stay_valid() -> None:
    assert token_of("key", "north") == "caefb48b5e39be03358f4968a61f1013a1fa758bc10711273f1b88d412a2e93d"
    invitation = invitation_for("key", "north", "head:30443")
    authority = ssl.PEM_cert_to_DER_cert(invitation.authority)
    assert "d3f59cf8b6781742886e265f4c938d97e83239782e4ddbc51d6edbfb0ef3ca01" in authority.hex()
    text = invitation.text()
    assert invitation_in(f"\ufeff{text[:70]}\r\n  {text[70:]}\n") == invitation
    assert invitation.token not in repr(invitation)
    with pytest.raises(ValueError, match="cut short"):
        invitation_in(text[:-40])


def test_a_sites_words_stay_text_and_a_lookalike_result_is_shown_as_any() -> None:
    north = {"state": "left out", "round": 2, "loss": 0.5, "bytes_up": 2_500_000, "bytes_down": 12, "note": MARKUP}
    results = {"federation": {"round": 3, "rounds": 9, "waiting": "", "sites": {"north": north}}}
    run = {
        "metadata": {"name": "a"},
        "spec": {"attempt": 1},
        "status": {"attempt": 1, "state": "Running", "results": results},
    }
    assert status_text(run).splitlines()[1:] == [
        "  federation: 3 of 9 rounds are done",
        f"    north: left out, last in round 2, loss 0.5, 2.5 MB up, 12 B down: {MARKUP}",
    ]
    found = Tags(
        page("", Layout({}, {"a": run}, []), {"a": ["2026-01-01T00:00:00Z trainyard-metric step=1 loss.north=1"]})
    )
    assert ("script" in found.names, MARKUP in found.text, "a: north" in found.text) == (False, True, True)
    results["federation"] = {"round": "mine"}
    assert "federation: {'round': 'mine'}" in status_text(run)
