"""Every kind of job on the real operator, and every way to launch."""

import json
import subprocess
import sys
from typing import Any

import pytest
import yaml

from tests.lab.runs.researcher import Researcher
from tests.unit.conftest import MANIFESTS
from tests.workspace import UP, eventually

PYTHON = {"image": "mpi", "code": "code", "wait": "finished"}
TORCH = PYTHON | {"image": "pytorch", "nodes": 2, "gpus": 2}
WEIGHTS = [1, 2, 3, 4, 5, 6, 7, 8]


def test_the_ranks_of_each_kind_find_each_other_and_no_server_is_left(me: Researcher) -> None:
    meet = PYTHON | {"command": ["python", "meet.py"], "nodes": 2}
    me.start_over(
        paddle=meet | {"framework": "paddle", "launch": "per-node"},
        tensorflow=meet | {"framework": "tensorflow", "roles": {"chief": {}, "ps": {"gpus": 1}}},
        jax=meet | {"framework": "jax", "nodes": 3},
        xgboost=meet | {"framework": "xgboost", "nodes": 3},
    )
    me.up()
    met = {name: run["results"]["pods"] for name, run in me.runs("mine").items()}
    assert met == {"paddle": 2, "tensorflow": 4, "jax": 3, "xgboost": 3}
    eventually(lambda: not me.running_pods())


def test_a_batch_job_writes_to_a_host_path_and_one_with_no_gpu_sees_none(me: Researcher) -> None:
    script = 'echo "$RANK of $WORLD_SIZE, $NVIDIA_VISIBLE_DEVICES, $(stat -fc %T /dev/shm)" > "$TRAINYARD_OUTPUT/$RANK"'
    me.start_over(plain={"framework": "batch", "image": "debian", "command": script, "nodes": 2, "output": "scratch"})
    me.up()
    run = me.reaches("plain", "Succeeded")
    written = me.ssh("node2", f"cat /srv/scratch/{run['output']['folder']}/0 {run['output']['hostPath']}/1")
    assert written.splitlines() == ["0 of 2, void, tmpfs", "1 of 2, void, tmpfs"]


@pytest.fixture(scope="module")
def wheel_file(me: Researcher) -> str:
    """A package to install in a lab that has no index."""
    me.write("package/pyproject.toml", '[project]\nname = "tiny"\nversion = "1"\n')
    me.write("package/tiny.py", "")
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir=code", "./package"]
    subprocess.run(pip, cwd=me.root, check=True, timeout=300)
    return "tiny-1-py3-none-any.whl"


@pytest.mark.parametrize(
    ("settings", "ranks"),
    [
        ({"command": ["python", "count_ranks.py"], "nodes": 1, "gpus": 1}, 1),
        ({"command": ["python", "count_ranks.py"]}, 4),
        ({"command": ["sh", "call_torchrun.sh"]}, 4),
        ({"command": "pip install --no-index {} && python count_ranks.py"}, 4),
        ({"command": "pip install --no-index {} && python count_ranks.py", "launch": "per-gpu"}, 4),
    ],
)
def test_pytorch_gets_neither_too_many_ranks_nor_too_few(
    me: Researcher, wheel_file: str, settings: dict[str, Any], ranks: int
) -> None:
    command = settings["command"]
    me.start_over(ranks=TORCH | settings | {"command": command.format(wheel_file) if "{}" in command else command})
    me.up()
    assert me.state_of("ranks")["results"] == {"ranks": ranks}
    assert me.logs("ranks").count("Successfully installed tiny") == (2 if "{}" in command else 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"framework": "mpi", "command": ["python", "least_squares.py"]},
        {"framework": "mpi", "command": ["sh", "call_mpirun.sh"], "spread": True},
        {"launch": "once", "command": "sh call_mpirun.sh", "host_network": True, "spread": True},
    ],
)
def test_open_mpi_fits_a_model_over_two_pods(me: Researcher, settings: dict[str, Any]) -> None:
    me.start_over(fit=PYTHON | {"nodes": 2, "gpus": 2, "setup": "export FROM_SETUP='a b'"} | settings)
    me.up()
    assert me.state_of("fit")["results"] == {"ranks": 4, "pods": 2, "setup": ["a b"], "weights": WEIGHTS}
    eventually(lambda: not me.running_pods())


def test_two_runs_on_the_hosts_network_share_the_hosts(me: Researcher) -> None:
    wait = 'until [ -e "/data/go-$1" ]; do sleep 1; done; exec python count_ranks.py'
    key = me.kubectl("get", "namespace", "trainyard")["metadata"]["uid"]
    run = TORCH | {"gpus": 1, "host_network": True, "volumes": {"data": "/data"}, "wait": "started"}
    run |= {"command": ["sh", "-c", wait, "-", key]}
    me.ssh("node1", f"rm -f /mnt/trainyard/data/files/go-{key}")
    me.start_over(one=run, two=run)
    me.up()
    assert [me.reaches(name, "Running")["pods"][0]["gpus"] for name in ("one", "two")] == [1, 1]
    me.ssh("node1", f"touch /mnt/trainyard/data/files/go-{key}")
    assert [me.reaches(name, "Succeeded")["results"] for name in ("one", "two")] == [{"ranks": 2}] * 2


def test_an_elastic_run_goes_on_with_fewer_pods_and_takes_one_back(me: Researcher) -> None:
    elastic = {"command": ["python", "elastic.py"], "elastic": {"min_nodes": 1, "restarts": 6}, "output": "data"}
    me.start_over(elastic=TORCH | elastic | {"gpus": 1, "spread": True, "wait": "started"})
    me.up()

    def trains_with(ranks: int) -> Any:
        return eventually(lambda: (got := me.state_of("elastic").get("metrics", {})).get("ranks") == ranks and got, 240)

    trains_with(2)
    second = me.state_of("elastic")["pods"][1]
    me.run("kubectl", "cordon", second["node"])
    try:
        me.run("kubectl", "delete", "pod", second["pod"])
        alone = trains_with(1)
    finally:
        me.run("kubectl", "uncordon", second["node"])
    assert 0 < alone["began_at"] < trains_with(2)["began_at"]
    me.ssh("node1", f"touch {me.state_of('elastic')['output']['hostPath']}/finish")
    run = me.reaches("elastic", "Succeeded")
    assert (run.get("retry"), run["metrics"]["loss"] < 0.001) == (None, True)


def test_an_elastic_run_that_always_fails_ends(me: Researcher) -> None:
    me.start_over(doomed={"image": "debian", "command": "echo no; exit 4", "elastic": {"restarts": 1}})
    me.attempt(*UP)
    assert "exit status 4" in me.why("doomed", "exit")["message"]
    eventually(lambda: not me.running_pods())


@pytest.mark.needs_shared
def test_the_operator_takes_every_public_manifest_as_imported(me: Researcher) -> None:
    jobs = []
    for manifest in MANIFESTS:
        if me.attempt("sh", "-c", 'trainyard import "$0" > Pulumi.imported.yaml', manifest)[0] == 0:
            jobs += yaml.safe_load_all(me.run("trainyard", "render", "Pulumi.imported.yaml"))
    me.write("jobs.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": jobs}))
    taken = me.run("kubectl", "create", "--dry-run=server", "--filename=jobs.json")
    assert taken.count("created (server dry run)") == len(jobs) >= 14


def test_a_job_as_kubectl_shows_it_is_imported_and_runs_the_same_twice(me: Researcher) -> None:
    # Its own text names its master's pod, and it counts on Kubernetes to expand $(RANK).
    script = "getent hosts old-master-0 > /dev/null; echo trainyard-result rank$(RANK)=$WORD; sleep 3"
    container = {"name": "pytorch", "image": "registry.trainyard.internal/trainyard/debian:helper"}
    container |= {
        "command": ["sh", "-ec", f"[ $(RANK) = 1 ] || sleep 5; {script}"],
        "env": [{"name": "WORD", "value": "1.30"}],
    }
    replicas = {"replicas": 1, "restartPolicy": "OnFailure", "template": {"spec": {"containers": [container]}}}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "old"}}
    me.write("old.json", json.dumps(job | {"spec": {"pytorchReplicaSpecs": {"Master": replicas, "Worker": replicas}}}))
    me.run("kubectl", "create", "--filename=old.json")
    me.run(
        "kubectl", "create", "job", "plain", f"--image={container['image']}", "--", "echo", "trainyard-result", "a=1"
    )
    imported = me.run("sh", "-c", "kubectl get pytorchjob/old job/plain -o yaml | trainyard import - 2> notes")
    me.start_over(**yaml.safe_load(imported)["config"]["trainyard:runs"])
    assert "a job that is not this run's has its name" in me.fails(*UP)

    me.run("kubectl", "delete", "pytorchjob/old", "job/plain", "--cascade=foreground")
    assert me.reaches("plain", "Succeeded")["results"] == {"a": 1}
    assert me.reaches("old", "Succeeded")["results"] == {"rank0": 1.3, "rank1": 1.3}
    me.trainyard("rerun", "old")
    assert me.reaches("old", "Succeeded")["attempt"] == 2
