"""Code, images and credentials on their way to a pod, and a model on its way out."""

import base64
import hashlib
import io
import json
import random
import shutil
import zipfile
from typing import Any

from tests.lab import machine
from tests.lab.runs.researcher import Researcher
from tests.workspace import CHECKOUT, UP, eventually

BATCH = {"framework": "batch", "image": "debian", "wait": "finished"}
KEY = "s3-key-of-the-test"


def is_kept_secret(me: Researcher, *secrets: str) -> bool:
    places = [
        (me.root.parent / "transcript").read_text(),
        me.run("pulumi", "stack", "export"),
        me.run("kubectl", "get", "runs,jobs,pytorchjobs,pods", "-o", "yaml"),
    ]
    return not any(secret in place for secret in secrets for place in places)


def test_tens_of_megabytes_of_code_need_no_volume(me: Researcher) -> None:
    weights = random.Random(0).randbytes(60 * 2**20)
    me.write("large/.gitignore", "*.tmp\n")
    me.write("large/left-out.tmp", "")
    me.write("large/note", "first")
    (me.root / "large/weights").write_bytes(weights)
    me.start_over(
        large=BATCH | {"code": "large", "command": "echo $(sha256sum < weights) $(ls) $(cat note)", "nodes": 2}
    )
    me.up()
    assert me.logs("large", "--rank", "1").split() == [
        hashlib.sha256(weights).hexdigest(),
        "-",
        "note",
        "weights",
        "first",
    ]
    me.write("large/note", "second")
    me.trainyard("rerun", "large")
    assert me.logs("large", "-f", "--rank", "0").split()[-1] == "second"


def test_requirements_are_built_into_an_image_once(me: Researcher) -> None:
    me.write("requirements.txt", "humanize==4.12.3\n")
    command = ["python", "-c", "import humanize; print(humanize.intword(2_000_000))"]
    run = BATCH | {"image": "mpi", "requirements": "requirements.txt", "command": command}
    me.start_over(built=run)
    me.up()
    assert me.logs("built") == "[0] 2.0 million\n"
    me.write_runs(again=run)
    said = me.up()
    assert ("building" in said, "pushing" in said, me.logs("again")) == (False, False, "[0] 2.0 million\n")


def test_a_private_registry_takes_credentials(me: Researcher) -> None:
    # The cluster's registry, at the port for pushing, is one for which the nodes have no password.
    registry = json.loads((machine.lab_of(me).folder / "access/registry.json").read_text())
    host = registry["url"].removeprefix("https://")
    for node in ("node1", "node2"):
        me.ssh(node, f"cd /etc/containerd/certs.d; sudo install -D registry.trainyard.internal/ca.crt {host}/ca.crt")
    always = {"spec": {"containers": [{"name": "batch", "imagePullPolicy": "Always"}]}}
    me.start_over(private=BATCH | {"image": f"{host}/trainyard/debian:helper", "command": "true", "pod": always})
    assert "cannot pull the image" in me.fails(*UP)
    me.declare("registries", "mine", **{host: {"user": registry["user"]}})
    me.set_secret(f'trainyard:registries["{host}"].password', registry["password"])
    me.up()
    me.reaches("private", "Succeeded")
    pair = base64.b64encode(f"{registry['user']}:{registry['password']}".encode()).decode()
    assert is_kept_secret(me, registry["password"], pair)


def test_the_pipeline_uploads_a_model_and_a_changed_step_reruns_only_itself_and_the_later(me: Researcher) -> None:
    shutil.copytree(CHECKOUT / "tests/lab/images", me.root / "images", dirs_exist_ok=True)
    serve = (
        "mkdir -p /srv/models; rclone serve webdav /srv --addr :8081 --user me --pass $KEY &"
        " exec rclone serve s3 /srv --addr :8080 --auth-key team,$KEY"
    )
    me.start_over(server={"framework": "batch", "image": "storage", "command": serve})
    me.set_secret("trainyard:runs.server.env.KEY", KEY)
    me.up()
    address = me.kubectl("get", "pod", me.pod_of("server", 0))["status"]["podIP"]

    def pipeline(secret: tuple[str, str], **params: Any) -> dict[str, Any]:
        steps = {"train": {"nodes": 2}, "upload": {"env": {"AWS_ACCESS_KEY_ID": "team"}}}
        me.write_runs(
            digits={"job": "pipeline", "params": params, "output": "data", "wait": "finished", "steps": steps}
        )
        me.set_secret(f"trainyard:runs.digits.steps.upload.env.{secret[0]}", secret[1])
        me.up()
        return {name.removeprefix("digits-"): run for name, run in me.runs("mine").items() if name != "server"}

    def uploaded(name: str) -> bytes:
        return base64.b64decode(me.trainyard("shell", "server", "--", "base64", f"/srv/models/{name}"))

    upload = {"url": "s3://models/digits.zip", "endpoint": f"http://{address}:8080"}
    steps = pipeline(("AWS_SECRET_ACCESS_KEY", KEY), sample={"share": 0.8}, upload=upload)
    assert 1300 < steps["sample"]["results"]["rows"] < 1550
    assert steps["train"]["results"]["accuracy"] > 0.9
    assert hashlib.sha256(model := uploaded("digits.zip")).hexdigest() == steps["upload"]["results"]["sha256"]
    assert zipfile.ZipFile(io.BytesIO(model)).namelist() == ["checkpoint.pt"]

    header = ("AUTHORIZATION", f"Basic {base64.b64encode(f'me:{KEY}'.encode()).decode()}")
    upload = {"url": f"http://{address}:8081/models/second.zip"}
    steps = pipeline(header, sample={"share": 0.8}, shuffle={"seed": 1}, upload=upload)
    attempts = {name: run["attempt"] for name, run in steps.items()}
    assert attempts == {"sample": 1, "convert": 1, "shuffle": 2, "train": 2, "upload": 2}
    assert hashlib.sha256(uploaded("second.zip")).hexdigest() == steps["upload"]["results"]["sha256"]
    assert is_kept_secret(me, KEY, header[1])


PROGRAM = """
import pulumi
from trainyard.resources import Run

config = pulumi.Config()
plain = {"framework": "batch", "image": "debian", "wait": "finished"}
first = Run(
    "first",
    code="code",
    command='cat note > "$TRAINYARD_OUTPUT/note"; echo trainyard-result length=${#TOKEN}',
    env={"TOKEN": config.require_secret("token")},
    output="data",
    **plain,
)
second = Run(
    "second",
    command=first.results["length"].apply(lambda length: f"echo trainyard-result twice={2 * length} $(cat $FROM/note)"),
    inputs={"FROM": first},
    output="data",
    **plain,
)
if config.get("more"):
    Run("broken", command="exit 8", **plain)
    Run("long", image="debian", command=["sleep", config.require("more")])
pulumi.export("results", second.results)
pulumi.export("state", second.state)
"""


def test_a_run_in_somebodys_own_program(me: Researcher) -> None:
    me.start_over()
    me.up()
    me.write("own/Pulumi.yaml", f"name: own\nruntime: {{name: python, options: {{virtualenv: {me.root}/.venv}}}}\n")
    me.write("own/__main__.py", PROGRAM)
    me.write("own/code/note", "note=first")

    def own(*words: str) -> tuple[int, str]:
        return me.attempt("sh", "-c", 'cd own && exec "$@"', "-", *words)

    def succeeds(*words: str) -> str:
        status, said = own(*words)
        assert status == 0, said
        return said

    succeeds("pulumi", "stack", "select", "--create", "dev")
    try:
        succeeds("pulumi", "config", "set", "--secret", "token", KEY)
        succeeds("pulumi", "preview")
        succeeds(*UP)
        results = {"twice": 2 * len(KEY), "note": "first"}
        assert json.loads(succeeds("pulumi", "stack", "output", "--json")) == {"results": results, "state": "Succeeded"}
        succeeds("pulumi", "preview", "--expect-no-changes")
        assert KEY not in succeeds("pulumi", "stack", "export")

        me.write("own/code/note", "note=second")
        succeeds("trainyard", "rerun", "first")
        eventually(lambda: "first: Succeeded (attempt 2)" in succeeds("trainyard", "status"))

        succeeds("pulumi", "config", "set", "more", "3000")
        status, said = own(*UP)
        assert (status != 0, "exit status 8" in said, "Traceback" in said) == (True, True, False), said
        eventually(lambda: "long: Running" in succeeds("trainyard", "status"))
        succeeds("pulumi", "config", "set", "more", "4000")
        assert "long is training" in own("pulumi", "preview")[1]
        succeeds("trainyard", "stop", "long")
        assert "broken failed earlier" in succeeds(*UP)
    finally:
        own("trainyard", "stop", "--all")
        succeeds("pulumi", "destroy", "--yes", "--skip-preview")
    assert me.kubectl("get", "runs")["items"] == []
