"""The same declarations on the training-operator and on the real Kubeflow Trainer v2, and the switch between them."""

from typing import Any

from tests.lab.shared_cluster import Person
from tests.lab.training import assert_one_model
from tests.workspace import UP, eventually

DIGITS = {"job": "pytorch_ddp", "nodes": 2, "gpus": 0, "spread": True, "output": "data", "wait": "finished"}
STEADY = {"image": "pytorch", "code": "code", "command": ["python", "checkpointed.py"], "nodes": 2, "output": "data"}
RANKS = {"image": "pytorch", "code": "code", "command": ["python", "count_ranks.py"], "nodes": 2, "wait": "finished"}


def operators(admin: Person) -> set[str]:
    deployments = admin.kubectl("get", "deployments", "--all-namespaces")["items"]
    return {each["metadata"]["name"] for each in deployments} & {"training-operator", "trainer", "jobset"}


def train_jobs(admin: Person) -> set[str]:
    return {each["metadata"]["name"] for each in admin.kubectl("get", "trainjobs")["items"]}


def same(run: Any) -> Any:
    return run["state"], run["attempt"], run["pods"], run["started"]


def test_switching_restarts_no_run(admin: Person) -> None:
    admin.only(early=RANKS, steady=STEADY | {"retries": 1, "grace": "1s"})
    admin.up()
    before = admin.status()["runs"]
    admin.declare("cluster", operator="trainer")
    assert "The earlier operator stays for steady" in admin.up()
    after = admin.status()["runs"]
    assert [same(after[name]) for name in before] == [same(run) for run in before.values()]
    assert (operators(admin), train_jobs(admin)) == ({"training-operator", "trainer", "jobset"}, set())


def test_a_retry_goes_on_there_and_the_old_operator_leaves(admin: Person) -> None:
    admin.run("trainyard", "shell", "steady", "--rank=1", "--", "sh", "-c", "kill -9 $(cat /tmp/pid)")
    eventually(lambda: admin.logs("steady").count("began at") == 4, pause=3)
    assert (train_jobs(admin), admin.logs("steady").count("began at 0")) == ({"steady-1-1"}, 2)
    admin.up()
    assert operators(admin) == {"trainer", "jobset"}
    admin.run("trainyard", "stop", "steady")
    eventually(lambda: not (train_jobs(admin) or admin.kubectl("get", "trainingruntimes")["items"]))


def test_pytorch_trains_with_one_and_with_several_ranks_in_a_pod(admin: Person) -> None:
    admin.add(digits=DIGITS, four=RANKS | {"gpus": 2})
    admin.up()
    runs = admin.status()["runs"]
    assert (runs["digits"]["results"]["accuracy"] >= 0.9, runs["four"]["results"]) == (True, {"ranks": 4})
    assert [(pod["role"], pod["rank"]) for pod in runs["digits"]["pods"]] == [("master", 0), ("worker", 1)]
    assert {"digits-1-0", "four-1-0"} == train_jobs(admin)
    assert "kind: TrainJob" in admin.run("trainyard", "render", admin.stack_file())


def test_mindspore_trains(admin: Person) -> None:
    steps = {"train": {"nodes": 2, "spread": True}}
    admin.only(
        pangu={"job": "pangu", "output": "data", "params": {"train": {"steps": 9}}, "steps": steps, "wait": "finished"}
    )
    admin.up()
    assert_one_model(admin.status()["runs"]["pangu-train"], ranks=2, fall=0.9)
    assert train_jobs(admin) == {"pangu-train-1-0"}


def test_the_rank_that_failed_first_is_named(admin: Person) -> None:
    admin.only(failing=RANKS | {"command": ["python", "fail_on_rank_one.py"]})
    admin.fails(*UP)
    answer = admin.why("failing")
    assert (answer["cause"], "rank 1" in answer["message"]) == ("exit", True), answer


def test_what_it_cannot_do_is_refused_and_the_way_back_is_open(admin: Person) -> None:
    admin.only(mpi={"framework": "mpi", "image": "debian", "command": "true", "suspend": True})
    assert "mpi does not run on Trainer v2" in admin.fails("trainyard", "check", admin.stack_file())
    admin.declare("cluster", operator=None)
    admin.up()
    assert (operators(admin), list(admin.status()["runs"])) == ({"training-operator"}, ["mpi"])
    hooks = admin.run("kubectl", "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations")
    assert ("training-operator" in hooks, "trainer" in hooks, "jobset" in hooks) == (True, False, False)
