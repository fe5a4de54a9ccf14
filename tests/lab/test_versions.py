"""Each version of Kubernetes that is compiled here: as an upgrade under a training run, and as a new cluster."""

import json

import pytest

from tests.lab.metal import QUICK, on
from tests.workspace import UP
from trainyard.spec.platform.versions import END_OF_LIFE, NEWEST

STEADY = {"image": "pytorch", "code": "code", "command": ["python", "steady.py"], "gpus": 1, "grace": "2s"}
RANKS = STEADY | {"command": ["python", "count_ranks.py"], "nodes": 2, "spread": True, "output": "data"}
FIRST = "1.34"


def versions(site):
    nodes = {name: node["status"]["nodeInfo"]["kubeletVersion"] for name, node in site.nodes().items()}
    found = nodes | {"api": json.loads(site.run("kubectl", "get", "--raw=/version"))["gitVersion"]}
    return {name: version[1:5] for name, version in found.items()}


@pytest.fixture(scope="module", autouse=True)
def cluster(site):
    site.deliver(head={"gpus": 2}, gpu={"gpus": 2})
    site.cluster(wait_for_idle="3s")
    site.hosts(head=site.at("head", roles=["control", "worker"], gpus=2), gpu=site.at("gpu", gpus=2))
    site.declare("volumes", "site", data={"kind": "nfs", "server": "head"})


def test_a_file_without_the_key_keeps_its_version_and_skips_no_minor(site):
    site.write_runs(steady=STEADY | {"pod": on("gpu")})
    site.up()
    assert set(versions(site).values()) == {FIRST}
    site.cluster(kubernetes=NEWEST)
    assert "1.35" in site.fails("pulumi", "preview")


@pytest.mark.parametrize("minor", [each for each in END_OF_LIFE if each > FIRST])
def test_an_upgrade_leaves_a_training_run_alone(site, minor):
    was = versions(site)["gpu"]
    site.cluster(kubernetes=minor)
    with site.unnoticed():
        assert "gpu is left for the next `up`" in site.fails(*UP)
    assert versions(site) == {"api": minor, "head": minor, "gpu": was}
    site.run("trainyard", "stop", "steady", "-s", "site")
    site.up()
    assert set(versions(site).values()) == {minor}
    site.run("kubectl", "rollout", "status", "-n", "kube-system", "daemonset/kube-proxy", "--timeout=120s")
    site.run("trainyard", "rerun", "steady", "-s", "site")


def test_a_new_cluster_of_the_newest_version_trains(site):
    site.write_runs(steady=None)
    site.run("pulumi", "destroy", *UP[2:])
    site.write_runs(ranks=RANKS | {"wait": "finished"}, gpu=QUICK | {"gpus": 1, "command": "ls /dev/nvidia[01]"})
    site.up()
    assert set(versions(site).values()) == {NEWEST}
    assert site.runs("site")["ranks"]["results"] == {"ranks": 2}
    assert site.doctor() == {}


def test_it_also_trains_through_kueue_and_trainer_under_monitoring(site):
    site.cluster(operator="trainer", monitoring=True)
    site.declare("teams", "site", nlp={"gpus": 1})
    site.write_runs(queued=RANKS | {"wait": "finished"})
    site.up()
    assert site.runs("site")["queued"]["results"] == {"ranks": 2}
    assert [job["metadata"]["name"] for job in site.kubectl("get", "trainjobs")["items"]] == ["queued-1-0"]
    assert "Admitted" in site.run("kubectl", "get", "events", "--field-selector=involvedObject.kind=Workload")
    assert site.doctor() == {}
