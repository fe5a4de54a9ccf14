"""The commands of the README and the getting-started pages, with only their placeholders filled in."""

import subprocess

import pytest

from tests.lab.manual_pages import block, filled, follow_first_run
from tests.workspace import Workspace, git_url


def type_in(project, commands):
    """Runs the commands in the folder above the project, with the README's installation on PATH."""
    home = project.root.parent
    environment = project.environment | {"PATH": f"{home}/trainyard/bin:{project.environment['PATH']}"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-ec", commands], cwd=home, env=environment, text=True, timeout=2700, **streams)
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


@pytest.fixture(scope="module")
def mine(site, tmp_path_factory):
    site.deliver(m1={}, m2={}, m3={})
    return Workspace(tmp_path_factory.mktemp("home") / "site")


def test_trainyard_is_installed_from_a_git_url(mine, tmp_path_factory):
    placeholders = {"~": mine.root.parent, "PATH_OF_A_WHEEL": git_url(tmp_path_factory.mktemp("repository"))}
    assert "Made a project" in type_in(mine, filled(block("README.md", "sh", "pip install"), placeholders))


def test_the_first_cluster_trains_its_small_run(mine, site):
    placeholders = {
        "192.0.2.11": site.lab.host_address("m1"),
        "192.0.2.[21:24]": site.lab.host_address("m2"),
        "--user admin": f"--user lab --key {site.lab.ssh_key}",
        "pulumi up": "pulumi up --yes",
    }
    init, _, rest = filled(block("docs/first-cluster.md", "sh"), placeholders).partition("\n")
    type_in(mine, init)
    mine.declare("cluster", "prod", mirrors=site.mirrors())
    type_in(mine, rest)
    assert [run["state"] for run in mine.runs("prod").values()] == ["Succeeded"]


def test_the_first_run_needs_no_volume(mine):
    follow_first_run(mine, "prod")


def test_a_host_is_added_with_its_address_alone(mine, site):
    mine.declare("hosts", "prod", m3=site.at("m3"))
    mine.run("pulumi", "up", "--yes")
    assert [node["metadata"]["name"] for node in mine.kubectl("get", "nodes")["items"]] == ["m1", "m2", "m3"]
