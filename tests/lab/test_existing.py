"""A cluster that another stack built, taken as anybody's: with the administrator's state in an S3 bucket."""

import json
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from tests.lab import machine
from tests.lab.metal import QUICK, Metal
from tests.workspace import CHECKOUT, UP, Workspace, eventually
from trainyard.client.build.conda import CondaEnvironment
from trainyard.client.build.recipe import ensure_built
from trainyard.spec.platform.cluster import Sources

RCLONE = CondaEnvironment("storage-packages", CHECKOUT / "tests/lab/images/storage/conda.lock")
THEIRS = ("deployment/training-operator -n kubeflow", "daemonset/nvidia-device-plugin -n kube-system")


@dataclass(frozen=True)
class Administrator(Workspace):
    port: int

    @property
    def environment(self) -> dict[str, str]:
        bucket = f"s3://state?endpoint=http://127.0.0.1:{self.port}&use_path_style=true&region=none"
        keys = {"AWS_ACCESS_KEY_ID": "team", "AWS_SECRET_ACCESS_KEY": "key", "AWS_EC2_METADATA_DISABLED": "true"}
        own = {"PULUMI_BACKEND_URL": bucket, "SSL_CERT_FILE": str(self.root / "registry.pem"), "NO_PROXY": "*"}
        return super().environment | keys | own | {"no_proxy": "*"}


@pytest.fixture(scope="module")
def bucket(tmp_path_factory: pytest.TempPathFactory) -> Path:
    (folder := tmp_path_factory.mktemp("s3") / "state").mkdir()
    return folder


@pytest.fixture(scope="module")
def admin(site: Metal, bucket: Path) -> Iterator[Administrator]:
    site.declare("hosts", node2=None)
    site.declare("volumes", data=None)
    site.declare("runs", digits=None)
    site.run(*UP, "-s", "lab")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    rclone = ensure_built(RCLONE, Sources(), print) / "env/bin/rclone"
    serve = [rclone, "serve", "s3", bucket.parent, f"--addr=127.0.0.1:{port}", "--auth-key=team,key", "--quiet"]
    with subprocess.Popen(serve) as server:
        try:
            eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            yield Administrator(site.root, port)
        finally:
            server.terminate()


def versions(admin: Administrator) -> list[Any]:
    found = (admin.kubectl("get", *words.split())["metadata"] for words in THEIRS)
    return [(each["uid"], each["generation"], each.get("annotations")) for each in found]


def test_what_the_cluster_has_is_used_and_what_it_lacks_is_installed(
    site: Metal, admin: Administrator, bucket: Path
) -> None:
    access = machine.lab_of(site).folder / "access"
    registry = json.loads((access / "registry.json").read_text())
    host = registry["url"].removeprefix("https://")
    admin.write("registry.pem", registry["ca"])
    admin.write("theirs.kubeconfig", (access / "kubeconfig").read_text())
    # Their nodes may pull from their registry, and they have storage, but no controller.
    own = "/etc/containerd/certs.d/registry.trainyard.internal"
    site.sudo("node1", f"rm -rf '/etc/containerd/certs.d/{host}'; cp -r {own} '/etc/containerd/certs.d/{host}'")
    admin.run("kubectl", "delete", "namespace/trainyard-system", "crd/runs.trainyard.internal")
    admin.run("kubectl", "delete", "clusterrole/trainyard-controller", "clusterrolebinding/trainyard-controller")
    for name, mode in {"disk": "ReadWriteOnce", "share": "ReadWriteMany"}.items():
        spec = {"accessModes": [mode], "capacity": {"storage": "1Ti"}, "storageClassName": name}
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
        admin.write("volume.json", json.dumps(volume | {"spec": spec | {"hostPath": {"path": f"/srv/{name}"}}}))
        admin.run("kubectl", "apply", "--filename=volume.json")
    before = versions(admin)

    settings = {"kubeconfig": "theirs.kubeconfig", "repository": f"{host}/team/ml", "addons": {"storage_class": "disk"}}
    admin.declare("cluster", "cloud", **settings)
    admin.declare("volumes", "cloud", data={"kind": "claim", "storage_class": "share", "size": "100Gi"})
    admin.declare("registries", "cloud", **{host: {"user": registry["user"]}})
    run = QUICK | {"framework": "pytorch", "nodes": 2, "gpus": 1, "output": "data"}
    admin.declare("runs", "cloud", first=run | {"command": 'sleep 2; echo kept > "$TRAINYARD_OUTPUT/note"'})
    admin.run("pulumi", "stack", "init", "cloud")
    admin.run(
        "pulumi",
        "config",
        "set",
        "--secret",
        "--path",
        f'trainyard:registries["{host}"].password',
        registry["password"],
    )
    assert admin.up().partition("Diagnostics")[2].count("The cluster has its own") == 2
    assert versions(admin) == before
    assert admin.runs("cloud")["first"]["state"] == "Succeeded"
    assert {
        pod["spec"]["containers"][0]["image"].rpartition("/")[0] for pod in admin.kubectl("get", "pods")["items"]
    } == {f"{host}/team/ml"}
    assert (bucket / ".pulumi/stacks/trainyard/cloud.json").is_file()
    assert not list(admin.root.glob(".trainyard/state/**/cloud.json"))
    admin.run(*UP, "--refresh", "--expect-no-changes")


def test_destroy_takes_only_its_own_and_no_data(site: Metal, admin: Administrator) -> None:
    before = versions(admin)
    admin.run("pulumi", "destroy", "--yes", "--skip-preview")
    assert versions(admin) == before
    assert admin.kubectl("get", "deployments", "-n", "trainyard-system")["items"] == []
    assert admin.kubectl("get", "pvc", "data")["status"]["phase"] == "Bound"
    assert site.sudo("node1", "cat /srv/share/runs/first/*/note") == "kept\n"
