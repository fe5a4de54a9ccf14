"""Spark and Angel on one host, and then on two. They are also Kubernetes nodes."""

import json
import shutil
import socket
import zipfile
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
    found = json.loads(site.ssh("node1", f"python3 -c '{program}'"))["apps"] or {}
    return {each["id"]: each for each in found.get("app", [])}


def logs(site: Trainer, run: str) -> str:
    return site.attempt("trainyard", "logs", run, "-s", "lab")[1]


def declare_the_example(site: Trainer) -> None:
    example = yaml.safe_load((CHECKOUT / "stacks/Pulumi.angel.yaml").read_text())
    site.stack_file().write_text(yaml.safe_dump(yaml.safe_load(site.stack_file().read_text()) | example))


@pytest.fixture(scope="module")
def site(trainer: Trainer) -> Trainer:
    shutil.copytree(CHECKOUT / "tests/lab/scripts", trainer.root / "code", dirs_exist_ok=True)
    return trainer


def test_one_host_does_everything(site: Trainer) -> None:
    declare_the_example(site)
    site.declare("hosts", node2=None, all={"yarn": {"memory": "7Gi", "cpu": 1}})
    small = {"params": {"train": {"epochs": 1}}, "steps": {"train": {"executors": {"count": 1}}}}
    results = site.train(alone=DEEPFM | small)["alone-train"]["results"]
    assert (results["auc"] > 0.7, results["executor_hosts"]) == (True, 1), results


def test_memory_and_cores_are_not_promised_twice(site: Trainer) -> None:
    declare_the_example(site)
    site.train()
    status = site.kubectl("get", "node", "node2")["status"]
    whole, left = (int(status[part]["memory"].removesuffix("Ki")) for part in ("capacity", "allocatable"))
    assert whole - left >= 5 * 2**20
    assert int(status["capacity"]["cpu"]) - int(status["allocatable"]["cpu"]) == 1


def test_only_the_cluster_reaches_yarn(site: Trainer) -> None:
    ports = (8032, 8041, 8042, 8088)
    eventually(lambda: all(f":{port} " in site.ssh("node1", "ss -ltn") for port in ports))
    for port in ports:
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


def test_a_stop_kills_both_applications(site: Trainer) -> None:
    site.train(endless=DEEPFM | {"params": {"train": {"epochs": 9999}}, "wait": "submitted"})
    running = eventually(lambda: len(found := applications(site, "states=RUNNING")) == 2 and found, 300)
    site.stop_leaving("lab")
    site.train()
    assert [applications(site)[name]["finalStatus"] != "UNDEFINED" for name in running] == [True, True]


def test_a_failure_is_retried_and_never_called_a_success(site: Trainer) -> None:
    before = applications(site)
    site.only(broken=spark(-1, retries=1))
    assert "ValueError: sleep length must be non-negative" in site.fails(*UP)
    assert [each["finalStatus"] for name, each in applications(site).items() if name not in before] == ["FAILED"] * 2


def test_a_deadline_kills_the_application(site: Trainer) -> None:
    before = applications(site)
    site.only(late=spark(600, deadline="30s"))
    site.fails(*UP)
    assert json.loads(site.attempt("trainyard", "why", "late", "--json", "-s", "lab")[1])["cause"] == "deadline"
    (name,) = applications(site).keys() - before.keys()
    eventually(lambda: applications(site)[name]["finalStatus"] == "KILLED", 20)


def test_the_files_of_pytorch_on_angel_reach_its_containers(site: Trainer) -> None:
    """A script stands in for its jar."""
    with zipfile.ZipFile(site.root / "code/torch.zip", "w") as archive:
        archive.writestr("torch-lib/libtorch_angel.so", "")
    shutil.copy(site.root / "code/torch.zip", site.root / "code/extra.jar")
    own = {"params": {"train": {"jar": "spark_files.py", "libraries": "torch.zip"}}}
    own["steps"] = {"train": {"code": "code", "jars": ["extra.jar"]}}
    call = {"framework": "batch", "image": "spark-torch", "code": "code", "command": ["python", "call_deepfm.py"]}
    runs = site.train(
        deep={"job": "angel_torch", "output": "lake"} | own,
        call=call | {"inputs": {"MODEL": "deep-model"}, "output": "lake"},
    )
    everything = ["deepfm.pt", "torch/torch-lib/libtorch_angel.so", "extra.jar", "library path"]
    assert [runs["deep-train"]["results"][place] for place in ("driver", "executor")] == [everything] * 2
    assert runs["call"]["results"] == {"right": 1, "type": "BIAS_WEIGHT_EMBEDDING_MATS"}


def test_an_existing_hadoop_is_named_by_its_addresses(site: Trainer) -> None:
    place = address_of(site)
    site.run("trainyard", "data", "put", "code/spark_rows.py", "lake:theirs", "-s", "lab")
    lake = {"kind": "hdfs", "namenode": "node1", "resourcemanager": "node1"}
    site.declare(
        "volumes", lake=lake, theirs={"kind": "hdfs", "namenode": place, "resourcemanager": place, "path": "/theirs"}
    )
    conf = {"spark.hadoop.yarn.application.classpath": "/usr/local/lib/trainyard/spark/angel/hadoop/*"}
    theirs = {"output": "theirs", "params": {"train": {"epochs": 1}}, "steps": {"train": {"conf": conf}}}
    run = site.train(guest=DEEPFM | theirs)["guest-train"]
    assert run["results"]["auc"] > 0.7
    assert "embedding" in site.run("trainyard", "data", "ls", f"lake:theirs/{run['output']['folder']}/model")

    before = applications(site)
    site.only(huge=spark(0, output="theirs", executors={"memory": "6Gi"}))
    assert "one executor needs 6,784 MiB, and no host has over 5,120" in site.fails(*UP)
    assert applications(site).keys() == before.keys()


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
