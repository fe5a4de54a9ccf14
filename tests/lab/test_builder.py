"""An operator with no root and no build tools. A host of the cluster builds all that the cluster gets."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.lab import package_mirror
from tests.lab.metal import QUICK, SUDO_PASSWORD, Metal
from tests.workspace import UP
from trainyard.client.build.catalog import KUBERNETES_PROVIDER, TOOLS
from trainyard.client.build.recipe import cache_folder
from trainyard.client.lab.host import LabHost

NOBODY = 65534
PROGRAMS = "basename bash cat cksum dirname env find grep mkdir python3 scp sed sftp sh ssh tar uname"
PASSWORD = "it's $ecret"


class Operator(Metal):
    @property
    def environment(self) -> dict[str, str]:
        home = self.root.parent
        kept = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(("PIP_", "SSL_")) or "proxy" in name.lower()
        }
        return kept | {
            "HOME": str(home),
            "PATH": str(home / "bin"),
            "NO_COLOR": "1",
            "LANG": "C.UTF-8",
            "USER": "nobody",
            "TRAINYARD_RELEASES": "off",
            "PULUMI_HOME": str(home / ".pulumi"),  # it goes by the account's home, and this one has none
        }

    def start(self, *words: str | Path, **options: Any) -> "subprocess.Popen[str]":
        return super().start(*words, user=NOBODY, group=NOBODY, extra_groups=[], **options)


@pytest.fixture(scope="module")
def operator(site: Metal) -> Iterator[Operator]:
    """Its cache holds Pulumi, its provider and kubectl, which need no root or tools, but take minutes to build."""
    site.deliver(m1={"system": "debian-13"})  # on which it builds inside a root of Debian 12
    with tempfile.TemporaryDirectory(prefix="trainyard-operator-") as name:
        home = Path(name)
        (home / "bin").mkdir()
        for program in PROGRAMS.split():
            (home / "bin" / program).symlink_to(shutil.which(program, path="/usr/bin") or program)
        for tool in (*TOOLS, KUBERNETES_PROVIDER):
            shutil.copytree(tool.folder, home / ".cache/trainyard/artifacts" / tool.folder.name, symlinks=True)
        left_out = shutil.ignore_patterns(".venv", ".trainyard", "Pulumi.lab.yaml")
        shutil.copytree(site.root, home / "project", ignore=left_out)
        operator = Operator(home / "project")
        stack = operator.stack_file("site")
        stack.write_text("".join(line for line in stack.read_text().splitlines(True) if "encryptionsalt" not in line))
        subprocess.run(["chown", "--recursive", "--no-dereference", f"{NOBODY}:{NOBODY}", home], check=True)
        as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": operator.environment}
        subprocess.run(["scripts/setup"], cwd=operator.root, check=True, timeout=900, **as_nobody)
        operator.run("pulumi", "stack", "init", "site")
        yield operator


@pytest.fixture(scope="module")
def asked(site: Metal, operator: Operator, tmp_path_factory: pytest.TempPathFactory) -> Iterator[set[str]]:
    """The host starts with this machine's compiled Go packages, less flannel's source, which saves ten minutes."""
    host = LabHost(site.lab, "m1")
    (cache := host.folder / "disk/cluster/builds").mkdir(parents=True)
    if subprocess.run(["cp", "--archive", "--link", cache_folder() / "go", cache]).returncode == 0:
        for folder in ("modules/github.com/flannel-io", "modules/cache/download/github.com/flannel-io"):
            shutil.rmtree(cache / "go" / folder, ignore_errors=True)
    with package_mirror.serving(host.namespace, tmp_path_factory.mktemp("wheels")) as kinds:
        yield kinds


def test_blank_host_to_finished_run(site: Metal, operator: Operator, asked: set[str]) -> None:
    (site.lab.folder / "hosts/m1/root/root/password").write_text(f"lab:{PASSWORD}\n")
    site.sudo("m1", "echo 'lab ALL=(ALL) ALL' > /etc/sudoers.d/lab; chpasswd < /root/password")
    operator.cluster(mirrors=site.mirrors() | package_mirror.MIRRORS)
    operator.hosts(box=site.at("m1", roles=["control", "worker"], data_root="/srv/disk/cluster"))
    operator.set_secret(SUDO_PASSWORD, PASSWORD)
    operator.write("images/own/Containerfile", "ARG BASE\nFROM ${BASE}\nRUN id -u > /built-by\n")
    operator.write_runs(first=QUICK | {"image": "own", "command": "cat /built-by"})
    assert operator.run("sh", "-c", "command -v gcc go buildah mmdebstrap || echo none") == "none\n"
    said = operator.up()
    assert "box: built own-image" in said
    assert not list(operator.root.parent.glob(".cache/trainyard/artifacts/own-image-*"))  # the host has pushed it
    assert "$ecret" not in said + site.sudo("m1", "journalctl")
    assert operator.run("trainyard", "logs", "first") == "[0] 0\n"
    assert asked == {"conda", "go", "pip"}


def test_a_failed_build_says_why_and_rerun_builds_there_too(site: Metal, operator: Operator, asked: set[str]) -> None:
    operator.write("images/own/Containerfile", "ARG BASE\nFROM ${BASE}\nRUN echo no such luck; false\n")
    said = operator.fails(*UP)
    assert ("Could not build own-image on box" in said, "no such luck" in said) == (True, True)
    operator.write("images/own/Containerfile", "ARG BASE\nFROM ${BASE}\nRUN echo again > /built-by\n")
    operator.run("trainyard", "rerun", "first")
    assert "[0] again\n" in operator.run("trainyard", "logs", "first", "-f")
    assert site.sudo("m1", "find /srv/disk/cluster/builds -maxdepth 1 -name 'parcel.*'") == ""
