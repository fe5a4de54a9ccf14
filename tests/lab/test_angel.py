"""Spark and Angel on two hosts that are also Kubernetes nodes."""

import json
import shutil
import socket
from typing import Any

import pytest
import yaml

from tests.lab.training import Trainer
from tests.workspace import CHECKOUT, UP, eventually

DEEPFM = {"job": "angel_deepfm", "output": "lake"}


def spark(seconds: float, **more: Any) -> dict[str, Any]:
    run = {"framework": "spark", "code": "code", "application": "spark_rows.py", "output": "lake"}
    return run | {"args": ["${TRAINYARD_OUTPUT}/rows", str(seconds)]} | more


def address_of(site: Trainer) -> str:
    return str(site.kubectl("get", "node", "node1")["status"]["addresses"][0]["address"])


def applications(site: Trainer, query: str = "") -> dict[str, Any]:
    url = f"http://{address_of(site)}:8088/ws/v1/cluster/apps?{query}"
    program = f"import urllib.request as web; print(web.urlopen({json.dumps(url)}).read().decode())"
    found = json.loads(site.ssh("node2", f"python3 -c '{program}'"))["apps"] or {}
    return {each["id"]: each for each in found.get("app", [])}


def logs(site: Trainer, run: str) -> str:
    return site.attempt("trainyard", "logs", run, "-s", "lab")[1]


@pytest.fixture(scope="module")
def site(trainer: Trainer) -> Trainer:
    document = yaml.safe_load(trainer.stack_file().read_text())
    trainer.stack_file().write_text(
        yaml.safe_dump(document | yaml.safe_load((CHECKOUT / "stacks/Pulumi.angel.yaml").read_text()))
    )
    shutil.copytree(CHECKOUT / "tests/lab/scripts", trainer.root / "code", dirs_exist_ok=True)
    trainer.train()
    return trainer


def test_memory_and_cores_are_not_promised_twice(site: Trainer) -> None:
    status = site.kubectl("get", "node", "node2")["status"]
    whole, left = (int(status[part]["memory"].removesuffix("Ki")) for part in ("capacity", "allocatable"))
    assert whole - left >= 5 * 2**20
    assert int(status["capacity"]["cpu"]) - int(status["allocatable"]["cpu"]) == 1


def test_only_the_cluster_reaches_yarn(site: Trainer) -> None:
    assert eventually(lambda: site.attempt("ssh", "-F", ".trainyard/ssh_config", "node1", "ss -ltn")[1].count(":8088"))
    for port in (8032, 8041, 8042, 8088):
        with pytest.raises(TimeoutError):
            socket.create_connection((address_of(site), port), timeout=2)


def test_spark_prepares_what_pytorch_trains_on(site: Trainer) -> None:
    fit = {"image": "pytorch", "code": "code", "command": ["python", "fit_rows.py"], "inputs": {"ROWS": "rows"}}
    runs = site.train(rows=spark(0), fit=fit | {"output": "lake"})
    assert (runs["rows"]["results"]["rows"], runs["fit"]["results"]) == (1000, {"rows": 1000, "slope": 2})
    assert logs(site, "rows").count("the driver runs") == 1


def test_deepfm_trains_on_two_hosts(site: Trainer) -> None:
    run = site.train(clicks=DEEPFM)["clicks-train"]
    results, known = run["results"], applications(site)
    assert (results["auc"] >= 0.75, results["executor_hosts"]) == (True, 2), results
    assert [known[results[f"{kind}_application"]]["applicationType"] for kind in ("spark", "angel")] == [
        "SPARK",
        "ANGEL",
    ]
    assert "embedding" in site.run("trainyard", "data", "ls", f"lake:{run['output']['folder']}/model", "-s", "lab")
    assert "uploading spark.zip" not in logs(site, "clicks-train")


def test_a_run_outlives_its_pod_and_yarns_servers(site: Trainer) -> None:
    site.train(slow=spark(60, wait="started"))
    eventually(lambda: "the driver runs" in logs(site, "slow"), 240)
    before = applications(site, "states=RUNNING")
    site.run("kubectl", "delete", "pods", "-l", "trainyard.internal/run=slow")
    site.ssh("node1", "sudo systemctl restart trainyard-yarn-resourcemanager trainyard-yarn-nodemanager")
    run = site.train(slow=spark(60))["slow"]
    assert ([run["results"]["spark_application"]], run["attempt"]) == (list(before), 1)
    assert f"attaching to {next(iter(before))}" in logs(site, "slow")


def test_removal_kills_both_applications(site: Trainer) -> None:
    site.train(endless=DEEPFM | {"params": {"train": {"epochs": 9999}}, "wait": "submitted"})
    running = eventually(lambda: len(found := applications(site, "states=RUNNING")) == 2 and found, 300)
    site.train()
    assert [applications(site)[name]["finalStatus"] != "UNDEFINED" for name in running] == [True, True]


def test_a_failure_is_retried_and_never_called_a_success(site: Trainer) -> None:
    before = applications(site)
    site.only(broken=spark(-1, retries=1))
    assert "ValueError: sleep length must be non-negative" in site.fails(*UP)
    assert [each["finalStatus"] for name, each in applications(site).items() if name not in before] == ["FAILED"] * 2


def test_a_bad_line_is_named_and_nothing_is_submitted(site: Trainer) -> None:
    before = applications(site)
    site.write("rows.txt", "1 0:1 5:1\n0 1:1 10:1\n")
    site.run("trainyard", "data", "put", "rows.txt", "lake:bad", "-s", "lab")
    params = {"data": {"source": "/lake/bad", "fields": 2, "features": 10}}
    site.only(bad=DEEPFM | {"params": params, "volumes": {"lake": "/lake"}})
    assert ":2: the index 10 is beyond the 10 `features`" in site.fails(*UP)
    assert applications(site).keys() == before.keys()


def test_a_second_run_of_the_roles_changes_nothing(site: Trainer) -> None:
    assert site.run("ansible-playbook", "site.yml", "-e", "stack=lab").count("changed=0") == 2
