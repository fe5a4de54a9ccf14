import json
import re
import subprocess
from typing import Any

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.conftest import HOSTS, Load
from trainyard.frameworks.commands import after_setup, literal
from trainyard.frameworks.overlay import overlaid
from trainyard.observe.rendering import objects_of, rendered
from trainyard.run_api import job_name


def job(load: Load, **run: Any) -> Any:
    return objects_of(load(f"{HOSTS}trainyard:runs: {json.dumps({'a': {'image': 'a/b'} | run})}"))[-1]["spec"]


def pod(spec: Any, role: str = "Master") -> Any:
    return spec["pytorchReplicaSpecs"][role]["template"]["spec"]


def variables(container: Any) -> dict[str, Any]:
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container["env"]}


TORCHRUN = ["python", "-m", "torch.distributed.run", "--no-python"]


@pytest.mark.parametrize(
    ("run", "command", "processes"),
    [
        ({"command": ["python", "t.py"], "gpus": 1}, ["python", "t.py"], "1"),
        ({"command": ["python", "t.py"], "gpus": 8}, [*TORCHRUN, "python", "t.py"], "8"),
        ({"command": ["python", "t.py"], "processes": 2}, [*TORCHRUN, "python", "t.py"], "2"),
        ({"command": "python t.py $A", "gpus": 2}, [*TORCHRUN, "sh", "-c", "python t.py $A"], "2"),
        ({"command": "python a.py && python b.py", "gpus": 2}, ["sh", "-c", "python a.py && python b.py"], "2"),
        ({"command": ["python", "-m", "deepspeed"], "gpus": 8}, ["python", "-m", "deepspeed"], "8"),
        ({"command": ["./go.sh"], "gpus": 8, "launch": "per-gpu"}, ["torchrun", "--no-python", "./go.sh"], "8"),
        ({"command": ["python", "t.py"], "gpus": 8, "launch": "none"}, ["python", "t.py"], "8"),
    ],
)
def test_launch(load: Load, run: dict[str, Any], command: list[str], processes: str) -> None:
    spec = job(load, **run)
    assert (pod(spec)["containers"][0]["command"], spec["nprocPerNode"]) == (command, processes)


def test_one_node_has_no_workers_and_a_pod_without_gpus_sees_none(load: Load) -> None:
    spec = job(load, command="x")
    assert list(spec["pytorchReplicaSpecs"]) == ["Master"]
    assert variables(pod(spec)["containers"][0])["NVIDIA_VISIBLE_DEVICES"] == "void"


def test_roles_override_the_run_and_secrets_stay_references(load: Load) -> None:
    roles = {"worker": {"memory": "2GB", "env": {"KEY": {"secure": "ciphertext"}}}}
    spec = job(load, command="x", nodes=3, gpus=2, memory="1Gi", env={"KEY": "plain"}, roles=roles)
    master, worker = (pod(spec, role)["containers"][0] for role in ("Master", "Worker"))
    assert spec["pytorchReplicaSpecs"]["Worker"]["replicas"] == 2
    assert (master["resources"]["limits"], variables(master)["KEY"]) == (
        {"memory": "1Gi", "nvidia.com/gpu": "2"},
        "plain",
    )
    assert worker["resources"]["limits"]["memory"] == "2G"
    assert variables(worker)["KEY"] == {"secretKeyRef": {"name": "a-secrets", "key": "roles.worker.env.KEY"}}
    assert "ciphertext" not in json.dumps(spec)


def test_output_lies_where_its_volume_is_mounted(load: Load) -> None:
    container = pod(job(load, command="x", output="data", volumes={"data": "/data"}))["containers"][0]
    assert variables(container)["TRAINYARD_OUTPUT"] == "/data/runs/a/$(TRAINYARD_ATTEMPT)"


def test_overlay_merges_by_name_and_removes_with_null() -> None:
    base = {"a": 1, "containers": [{"name": "x", "command": ["a"], "image": "i"}], "tolerations": [{"key": "k"}]}
    overlay = {"a": None, "containers": [{"name": "x", "command": ["b"]}, {"name": "y"}], "tolerations": [{"key": "l"}]}
    assert overlaid(base, overlay) == {
        "containers": [{"name": "x", "command": ["b"], "image": "i"}, {"name": "y"}],
        "tolerations": [{"key": "k"}, {"key": "l"}],
    }


@given(st.text(alphabet="$()A ", max_size=12))
def test_text_survives_the_kubelets_expansion(text: str) -> None:
    assert re.sub(r"\$\$|\$\([^)]*\)", lambda found: "$" if found[0] == "$$" else "expanded", literal(text)) == text


@pytest.mark.parametrize(
    ("setup", "printed"), [("export A=1 # note", "1 it's $x\n"), ("false && true", ""), ("false\ntrue", "")]
)
def test_setup_shares_its_shell_and_stops_at_a_failure(setup: str, printed: str) -> None:
    words = after_setup(setup, ["sh", "-c", 'echo "$A $1"', "-", "it's $x"])
    done = subprocess.run(words, capture_output=True, text=True, timeout=10)
    assert (done.stdout, done.returncode == 0) == (printed, bool(printed))


@given(st.from_regex(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", fullmatch=True))
def test_every_run_name_gives_service_names_that_kubernetes_takes(name: str) -> None:
    assert re.fullmatch(r"[a-z][-a-z0-9]{0,61}[a-z0-9]", f"{job_name(name, 99_999, 10_000)}-worker-9998")


def test_long_names_stay_apart() -> None:
    assert job_name("a" * 62 + "b", 1, 0) != job_name("a" * 62 + "c", 1, 0)


def test_rendered_yaml_reads_back_and_quotes_what_kubernetes_would_misread(load: Load) -> None:
    stack = load(f'{HOSTS}trainyard:runs: {{a: {{image: a/b, nodes: 2, command: [x, "3e-4", "y"]}}}}')
    assert list(yaml.safe_load_all(text := rendered(stack))) == objects_of(stack)
    assert "'3e-4'" in text
    assert "'y'" in text
