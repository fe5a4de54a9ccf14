"""The programs that start a pod's ranks, as rendered, with processes on loopback for pods."""

import json
import re
from pathlib import Path
from typing import Any

import pytest

from tests.unit.conftest import HOSTS, Load
from tests.workspace import CHECKOUT
from trainyard.client.build.folder_images import folder_image
from trainyard.client.observe.render import objects_of
from trainyard.common.errors import TrainyardError
from trainyard.pod.ranks.start_mindspore import npu_addresses, rank_table
from trainyard.spec.project import Project

SHOW = """import json, os
os.write(1, json.dumps(dict(os.environ)).encode() + b"\\n")"""
ONEFLOW_CONNECTING = """import glob, os, socket, time
place, deadline = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])), time.time() + 20
def await_all(pattern):
    while len(glob.glob(pattern)) < 4:
        assert time.time() < deadline
        time.sleep(0.2)
if os.environ["RANK"] == "0":
    await_all("loaded-*")
    server = socket.create_server(place)
else:
    socket.create_connection(place)
open("met-" + os.environ["RANK"], "w")
await_all("met-*")"""
SCHEDULER = """import json, os, pathlib
def set_device(_):
    pathlib.Path("scheduler.json").write_text(json.dumps(dict(os.environ)))
    raise SystemExit"""


def rendered(load: Load, **run: Any) -> Any:
    return objects_of(load(f"{HOSTS}trainyard:runs: {json.dumps({'a': {'image': 'a/b'} | run})}"))[-1]


def started(pods, program, **run):
    """Each pod's status and output."""
    return [(each.status, each.log) for each in pods({"train.py": program}, command="python train.py", **run).train()]


def variables_of_ranks(pods, **run):
    lines = [line for _, said in started(pods, SHOW, **run) for line in said.splitlines()]
    return sorted(map(json.loads, lines), key=lambda each: int(each["RANK"]))


@pytest.mark.parametrize("gpus", [1, 3])
def test_oneflow_counts_local_ranks_in_each_pod(pods, gpus: int) -> None:
    ranks = variables_of_ranks(pods, framework="oneflow", nodes=2, gpus=gpus)
    found = [[int(each[name]) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")] for each in ranks]
    assert found == [[rank, rank % gpus, 2 * gpus] for rank in range(2 * gpus)]


def test_oneflow_ranks_load_it_at_once_and_connect_when_rank_zero_listens(pods, root) -> None:
    (root / "code/oneflow/framework").mkdir(parents=True)
    (root / "code/oneflow/__init__.py").write_text("import os\nopen('loaded-' + os.environ['RANK'], 'w')")
    (root / "code/oneflow/framework/env_util.py").write_text(ONEFLOW_CONNECTING)
    ended = started(pods, "import oneflow.framework.env_util", framework="oneflow", nodes=2, gpus=2)
    assert ended == [(0, "")] * 2


def test_paddle_ranks_agree_on_endpoints_of_their_own(pods) -> None:
    ranks = variables_of_ranks(pods, framework="paddle", nodes=3, gpus=2)
    own = [each["PADDLE_CURRENT_ENDPOINT"] for each in ranks]
    assert ({each["PADDLE_TRAINER_ENDPOINTS"] for each in ranks}, len(set(own))) == ({",".join(own)}, 6)
    assert [(each["PADDLE_TRAINER_ID"], each["FLAGS_selected_gpus"]) for each in ranks[3:5]] == [("3", "1"), ("4", "0")]


def test_mindspore_gets_its_scheduler_by_address(pods, root) -> None:
    (root / "code").mkdir()
    (root / "code/mindspore.py").write_text(SCHEDULER.replace("scheduler.json", f"{root}/scheduler.json"))
    ranks = variables_of_ranks(pods, framework="mindspore", nodes=2, gpus=2)
    scheduler = json.loads((root / "scheduler.json").read_text())
    agreed = {(each["MS_SCHED_HOST"], each["MS_SCHED_PORT"], each["MS_WORKER_NUM"]) for each in (scheduler, *ranks)}
    assert (scheduler["MS_ROLE"], agreed) == ("MS_SCHED", {("127.0.0.1", ranks[0]["MS_SCHED_PORT"], "4")})
    assert [each["MS_NODE_ID"] + each["DEVICE_ID"] for each in ranks] == ["00", "11", "20", "31"]


def test_the_first_rank_that_fails_gives_its_pod_its_status(pods) -> None:
    program = "import os, time\nos.close(1)\nos._exit(7) if os.environ['RANK'] == '1' else time.sleep(3)"
    assert started(pods, program, framework="paddle", gpus=2) == [(7, "")]


def test_a_rank_table_has_the_npus_that_each_pod_got(tmp_path: Path) -> None:
    for name in ("davinci10", "davinci2", "davinci_manager"):
        (tmp_path / name).touch()
    npus = npu_addresses("address_2=192.0.2.2\nnetmask_2=255.0.0.0\naddress_10 = 192.0.2.10\n", tmp_path)
    table = rank_table([{"address": address, "ranks": 2, "npus": npus} for address in ("a", "b")])
    assert table["server_list"][1]["device"] == [
        {"device_id": "2", "device_ip": "192.0.2.2", "rank_id": "2"},
        {"device_id": "10", "device_ip": "192.0.2.10", "rank_id": "3"},
    ]
    with pytest.raises(SystemExit, match="no address for NPU 10"):
        npu_addresses("address_2=192.0.2.2", tmp_path)


def test_mindspore_under_mpirun_is_an_mpi_job(load: Load) -> None:
    assert rendered(load, framework="mindspore", command="./go.sh", launch="once", nodes=2, gpus=8)["kind"] == "MPIJob"


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"parallel": {"data": 2, "tensor": 2}}, "needs 4 ranks, and the run has 8"),
        ({"parallel": {"tensor": 2, "pipeline": 3}}, "needs a multiple of 6 ranks, and the run has 8"),
        ({"rank_table": True}, "is for MindSpore runs with `npus`"),
        ({"elastic": {}}, "is for PyTorch runs"),
        ({"restart": "OnFailure"}, "cannot rejoin the others"),
    ],
)
def test_what_cannot_work_is_refused(load: Load, run: dict[str, Any], message: str) -> None:
    with pytest.raises(TrainyardError, match=re.escape(message)):
        rendered(load, job="libai", nodes=2, gpus=4, **run)


@pytest.mark.parametrize("flavour", sorted(folder.name for folder in CHECKOUT.glob("images/*-cuda")))
def test_each_cuda_flavour_is_pinned_and_shares_a_base(root: Path, flavour: str) -> None:
    image = folder_image(Project(root), flavour)
    assert "--hash=sha256:" in (image.context / "pip.lock").read_text()
    assert image.base
    assert image.base.repository in ("python-3.11", flavour.removesuffix("-cuda")) or flavour == "pytorch-cuda"


def test_images_that_are_built_on_each_other_are_refused(root: Path) -> None:
    for name, base in ("ab", "ba"):
        (root / "images" / name).mkdir(parents=True)
        (root / "images" / name / "Containerfile").write_text(f"ARG BASE={base}\nFROM ${{BASE}}\n")
    with pytest.raises(TrainyardError, match="a on b on a"):
        folder_image(Project(root), "a")


def test_a_process_that_raises_and_then_hangs_is_ended_and_keeps_its_own_site_settings(pods, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised', flush=True)")
    run = pods(
        {"train.py": "import atexit, time\natexit.register(time.sleep, 999)\n1 / 0"},
        framework="jax",
        command=["python", "train.py"],
    )
    container = run.scene.jobs()[0]["spec"]["jaxReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]
    container["command"] = [word.replace("later(20,", "later(0.1,") for word in container["command"]]
    (ended,) = run.train(PYTHONPATH=str(tmp_path))
    assert (ended.status, ended.log.count("customised\n"), "ZeroDivisionError" in ended.log) == (1, 1, True)
