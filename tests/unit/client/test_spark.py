import json
import runpy
from pathlib import Path
from typing import Any

import pytest

from tests.unit.conftest import Load
from tests.workspace import CHECKOUT
from trainyard.client.observe.render import objects_of
from trainyard.pod.spark.spark_command import spark_command
from trainyard.pod.spark.yarn_uploads import Uploads
from trainyard.spec.loading.problems import StackError

SITE = """trainyard:cluster: {lab: true}
trainyard:hosts: {one: {roles: [control, worker, yarn], yarn: {memory: 9Gi}}}
trainyard:volumes: {lake: {kind: hdfs, namenode: one}, home: {kind: nfs, server: one}}
"""
SPARK = {"framework": "spark", "application": "a.py", "output": "lake"}
checked = runpy.run_path(str(CHECKOUT / "jobs/angel/libsvm.py"))["checked"]


def plan_of(load: Load, run: dict[str, Any]) -> Any:
    job = objects_of(load(f"{SITE}trainyard:runs: {json.dumps({'a': run})}"))[-1]
    return json.loads(job["spec"]["template"]["spec"]["containers"][0]["command"][-1])


@pytest.fixture
def uploads(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Uploads:
    for name in ("spark/jars/core.jar", "angel/ps.jar", "lake/own/a.jar", "lake/own/torch.zip", "a.py"):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    folders = {"SPARK_HOME": "spark", "ANGEL_JARS": "angel", "TRAINYARD_OUTPUT": "lake/out"}
    for name, folder in (folders | {"DATA": "lake/data", "MODEL": "lake/model"}).items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.chdir(tmp_path)
    return Uploads(tmp_path / "lake", "hdfs://one:8020")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"executors": {"memory": "10Gi"}}, "one executor needs 11,264 MiB, and no host has over 9,216"),
        ({"framework": "angel", "executors": {"count": 3}}, "needs 9,728 MiB .* YARN has 9,216"),
        ({"conf": {"spark.driver.memory": "9g"}}, "one driver needs 10,240 MiB"),
        ({"conf": {"spark.submit.deployMode": "client"}}, "is set by trainyard"),
        ({"nodes": 2}, "is for pods"),
        ({"output": "home"}, "must be an `hdfs` volume with YARN"),
        ({"clas": "a.B"}, "`class`|'class'"),
        ({"framework": "batch", "image": "debian", "command": "true"}, "is for `framework: spark`"),
    ],
)
def test_what_cannot_run_is_refused(load: Load, change: dict[str, Any], message: str) -> None:
    with pytest.raises(StackError, match=message):
        plan_of(load, SPARK | change)


def test_text_stays_text_and_a_file_is_uploaded_once_for_each_content(
    load: Load, uploads: Uploads, capsys: pytest.CaptureFixture[str]
) -> None:
    plan = plan_of(load, SPARK | {"args": ["${TRAINYARD_OUTPUT}/x", "a b; ${HOME}"]})
    first = spark_command(plan, uploads, "mark")
    assert first[-2:] == ["hdfs://one:8020/out/x", "a b; ${HOME}"]
    assert spark_command(plan, uploads, "mark") == first
    Path("a.py").write_text("edited")
    assert spark_command(plan, uploads, "mark")[-3] != first[-3]
    assert capsys.readouterr().out.split()[1::2] == ["spark.zip", "a.py", "a.py"]


def test_pytorch_on_angel_is_submitted_by_its_contract(load: Load, uploads: Uploads) -> None:
    train = {"jar": "lake/own/a.jar", "libraries": "lake/own/torch.zip"}
    run = {"job": "angel_torch", "output": "lake", "params": {"train": train}, "steps": {"train": {"class": "old.One"}}}
    line = " ".join(spark_command(plan_of(load, run), uploads, "mark")).replace("hdfs://one:8020", "")
    assert line.startswith("spark-submit --class old.One --jars /.trainyard/files/")
    assert "--files /model/deepfm.pt --archives /own/torch.zip#torch " in line
    assert "spark.executor.extraLibraryPath=./torch/torch-lib " in line
    assert " /own/a.jar trainInput:/data/training batchSize:128 " in line


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0:1 1:1", "the label '2'"),
        ("1 0:1 1", "'1' is not INDEX:NUMBER"),
        ("1 0:1 1:nan", "is not INDEX:NUMBER"),
        ("1 0:1 -1:1", "is not INDEX:NUMBER"),
        ("1 0:1 10:1", "index 10 is beyond the 10"),
        ("1 3:1 3:1", "1 different features in 2 pairs"),
    ],
)
def test_a_bad_row_is_refused(line: str, message: str) -> None:
    assert checked("+1\t0:1  9:2e-3", 2, 10) == "+1 0:1 9:2e-3"
    with pytest.raises(ValueError, match=message):
        checked(line, 2, 10)
