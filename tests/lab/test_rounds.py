"""A federation's rounds between real processes, on loopback. Each site adds a number of its own to all weights."""

import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from tests.loopback import KEY, Loopback
from tests.workspace import CHECKOUT
from trainyard.client.build.conda import CondaEnvironment
from trainyard.client.build.recipe import ensure_built
from trainyard.coordinator.keys import invitation_for
from trainyard.spec.platform.cluster import Sources

SITES = ("north", "south", "east")


@pytest.fixture
def run(tmp_path: Path) -> Iterator[Loopback]:
    with closing(Loopback(tmp_path)) as federation:
        yield federation


def test_the_weighted_mean_reaches_sites_of_any_layout_and_python(run: Loopback) -> None:
    old = CondaEnvironment("python-3.7", CHECKOUT / "tests/lab/python-3.7/conda.lock")
    (run.folder / "mapping.yaml").write_text('"layer.*.kernel": {name: "*.matrix", axes: [1, 0]}')
    run.coordinate(*SITES)
    run.join("north", 1, 100, options=("--metrics=loss",))
    run.join("south", 2, 200, "turned=1", options=("--mapping=mapping.yaml",))
    run.join("east", 7, 100, python=f"{ensure_built(old, Sources(), print)}/env/bin/python")
    north, south, east = map(run.ended, SITES)
    assert north["final"] == {"0.matrix": [[9, 10, 11], [12, 13, 14]], "count": 9, "vector": [9] * 4} == east["final"]
    assert (south["final"]["layer.0.kernel"], east["python"]) == ([[9, 12], [10, 13], [11, 14]], "3.7")
    assert [run.vector(number) for number in range(4)] == [0, 3, 6, 9]

    sites, size = run.ended("coordinator")["federation"]["sites"], len(next(run.output.glob("round-*")).read_bytes())
    moved = {"bytes_up": 3 * size, "bytes_down": 4 * size}
    assert sites["south"] == {"state": "done", "round": 3, "loss": 2, "note": ""} | moved
    assert ["private." + name in run.log("coordinator") for name in SITES] == [False, True, True]


def test_a_wrong_model_is_named_before_round_one(run: Loopback) -> None:
    run.coordinate(*SITES, rounds=1)
    run.join("north", 1, 1, "turned=1", "size=5")
    run.join("south", 1, 1)
    run.join("east", 1, 1)
    run.ended("north", 1)
    cause = "it lacks 0.matrix; layer.0.kernel is unknown; vector has the shape [5] and not [4]"
    assert (cause in run.log("north"), "training" in run.log("north")) == (True, False)
    assert cause in run.ended("coordinator")["federation"]["sites"]["north"]["note"]
    assert run.takers() == ["es"]


def test_only_the_invited_take_part(run: Loopback) -> None:
    run.coordinate(*SITES, rounds=2)
    run.join("north", 1, 1, "holds=1")
    run.join("south", 1, 1)
    run.join("east", 1000, 1)
    run.join("west", 1, 1)
    run.join("stranger", 1, 1, key="another federation's")
    run.await_line("east", "Round 1 has this site's weights")
    trust = ssl.create_default_context(cadata=invitation_for(KEY, "north", "").authority)
    trust.check_hostname = False
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
    for headers in ({}, {"Authorization": f"Bearer north:{invitation_for(KEY, 'south', '').token}"}):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            opener.open(urllib.request.Request(f"https://127.0.0.1:{run.port}/model/0", headers=headers), timeout=10)
    run.admit("north", "south")
    for site, cause in {"east": "revoked", "west": "not among", "stranger": "did not issue"}.items():
        run.ended(site, 1)
        assert cause in run.log(site)
    (run.folder / "go").touch()
    run.ended("coordinator")
    assert (run.takers(), run.vector(2)) == (["ns", "ns"], 2)


def test_nan_is_left_out_and_reported(run: Loopback) -> None:
    run.coordinate(*SITES, "west", rounds=4, strategy="fedmedian")
    run.join("north", 1, 1)
    run.join("south", 2, 1)
    run.join("east", 100, 1, "nan=2")
    run.join("west", 1, 1, "nan=-1")
    run.ended("west", 1)
    sites = run.ended("coordinator")["federation"]["sites"]
    assert "round 2 held NaN" in sites["east"]["note"]
    assert (run.takers(), sites["west"]["state"]) == (["ens", "ns", "ens", "ens"], "refused")
    assert [run.vector(number) for number in (1, 2, 3)] == [2, 3.5, 5.5]


def test_a_slow_site_stops_nobody_and_comes_back(run: Loopback) -> None:
    run.coordinate(*SITES, patience="8s")
    run.join("north", 1, 1, "holds=2")
    run.join("south", 1, 1, "holds=2")
    run.join("east", 1, 1, "holds=1")
    run.await_line("north", "training round 2")
    (run.folder / "go").touch()
    assert "too late for round 1" in run.ended("coordinator")["federation"]["sites"]["east"]["note"]
    assert (run.takers(), run.ended("east")["final"]["count"]) == (["ns", "ens", "ens"], 3)


def test_a_dead_site_is_not_waited_for_and_comes_back(run: Loopback) -> None:
    run.coordinate(*SITES, patience="1h")
    run.join("north", 1, 1, "holds=2")
    run.join("south", 1, 1)
    run.join("east", 1, 1, "dies=1")
    run.await_line("north", "training round 2")
    run.join("east", 1, 1)
    run.await_line("east", "training round 2")
    (run.folder / "go").touch()
    run.ended("coordinator")
    assert run.takers() == ["ns", "ens", "ens"]


def test_a_killed_coordinator_goes_on_to_the_same_result(run: Loopback, tmp_path: Path) -> None:
    settings = {"strategy": "fedadam", "learning_rate": 0.5}
    with closing(Loopback(tmp_path / "beside")) as undisturbed:
        for federation, quirks in ((run, ["holds=2"]), (undisturbed, [])):
            federation.coordinate("north", "south", **settings)
            federation.join("north", 1, 1, *quirks)
            federation.join("south", 4, 2)
        run.await_line("south", "Round 2 has this site's weights")
        run.kill("coordinator")
        (run.folder / "go").touch()
        run.await_line("north", "does not answer")
        run.coordinate("north", "south", **settings)
        assert run.ended("north")["final"] == undisturbed.ended("north")["final"]
    assert (run.log("north").count("training round"), run.ended("south")["coordinator"]) == (3, "answers")
    assert "Going on after round 1." in run.log("coordinator")
    # Flower's first step: 0.5 * sqrt(1 - 0.99^2) / (1 - 0.9^2) * 0.3 / (0.3 + 0.001)
    assert run.vector(1) == pytest.approx(0.37, abs=1e-3)
