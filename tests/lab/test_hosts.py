"""A stack with addresses, as for real metal. Another stack's lab only stands in for the machines."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.lab import machine
from tests.lab.metal import Metal
from tests.workspace import UP, Workspace
from trainyard.client.lab.record import MIRROR_PORT, Lab
from trainyard.spec.loading.stack import load_stack


@pytest.fixture(scope="module")
def lab(project: Workspace) -> Lab:
    project.declare("hosts", node3={"gpus": 2})
    project.run("trainyard", "lab", "up")
    lab = machine.lab_of(project)
    project.write("key", lab.ssh_key.read_text())
    (project.root / "key").chmod(0o600)
    ssh = {"user": "lab", "key": "key"}
    project.declare("cluster", "site", ssh=ssh, mirrors=mirrors(lab, "debian"))
    head = {"address": lab.host_address("node1"), "roles": ["control"]}
    project.declare("hosts", "site", head=head, gpu1=worker(lab, "node2"))
    project.declare("volumes", "site", data={"kind": "moosefs", "master": "head"})
    project.declare("runs", "site", digits={"job": "pytorch_ddp", "gpus": 2, "output": "data", "wait": "finished"})
    project.run("pulumi", "stack", "init", "site")
    project.run("pulumi", "config", "set", "--secret", "--path", "trainyard:runs.digits.env.TOKEN", "not-a-real-token")
    return lab


def mirrors(lab: Lab, archive: str) -> dict[str, str]:
    top = f"http://{lab.gateway}:{MIRROR_PORT}"
    return {"apt": f"{top}/{archive}", "apt_security": f"{top}/debian-security"}


def worker(lab: Lab, name: str) -> dict[str, object]:
    return {"address": lab.host_address(name), "gpus": 2}


@contextmanager
def moved_away(lab: Lab, path: str) -> Iterator[None]:
    file = lab.folder / "hosts/node2/root" / path
    file.rename(aside := lab.folder / "hosts/node2/root/aside")
    try:
        yield
    finally:
        aside.rename(file)


def refusal(project: Workspace, lab: Lab) -> str:
    """The one line that names the host, having checked that no host was changed."""
    said = project.fails(*UP)
    assert not list(lab.folder.glob("hosts/*/root/etc/trainyard"))
    assert "Traceback" not in said
    return next(line for line in said.partition("Diagnostics:")[2].splitlines() if "gpu1: " in line)


def test_init_writes_what_the_hosts_show(project: Workspace, lab: Lab, tmp_path: Path) -> None:
    init = ["trainyard", "init", str(tmp_path), "--key=key", f"--host={lab.host_address('node1')}"]
    assert "does not accept the key" in project.fails(*init, "--user=nobody")
    assert not list(tmp_path.iterdir())
    project.run(*init, "--user=lab", f"--host={lab.host_address('node2')}")
    hosts = load_stack(tmp_path / "stacks/Pulumi.prod.yaml").platform.hosts
    assert {name: host.gpus for name, host in hosts.items()} == {"node1": 2, "node2": 2}


def test_an_unreachable_host(project: Workspace, lab: Lab) -> None:
    project.declare("hosts", "site", gpu1={"address": str(lab.address(99)), "gpus": 2})
    assert f"{lab.address(99)} cannot be reached over SSH" in refusal(project, lab)
    project.declare("hosts", "site", gpu1=worker(lab, "node2"))


def test_a_wrong_key(project: Workspace, lab: Lab) -> None:
    with moved_away(lab, "home/lab/.ssh/authorized_keys"):
        assert "ssh-copy-id" in refusal(project, lab)


def test_a_missing_sudo_right(project: Workspace, lab: Lab) -> None:
    with moved_away(lab, "etc/sudoers.d/lab"):
        assert "lab ALL=(ALL) NOPASSWD: ALL" in refusal(project, lab)


def test_a_changed_host_key(project: Workspace, lab: Lab) -> None:
    key = "/etc/ssh/ssh_host_ed25519_key"
    project.ssh("node2", f"sudo sh -c 'rm {key}; ssh-keygen -q -t ed25519 -N \"\" -f {key}; systemctl restart ssh'")
    said = refusal(project, lab)
    assert "host key has changed" in said
    project.run("sh", "-c", said.split("`")[1])


def test_a_failed_task_is_host_task_and_message(project: Workspace, lab: Lab) -> None:
    project.declare("cluster", "site", mirrors=mirrors(lab, "misspelt"))
    diagnostics = project.fails(*UP).partition("Diagnostics:")[2]
    assert "gpu1: Install packages: " in diagnostics
    assert "misspelt" in diagnostics
    assert len(diagnostics.splitlines()) < 35
    project.declare("cluster", "site", mirrors=mirrors(lab, "debian"))


def test_the_next_try_trains_with_two_ranks_in_one_pod(project: Workspace, lab: Lab) -> None:
    said = project.up()
    assert "gpu1 (2 simulated GPUs)" in said
    assert project.runs("site")["digits"]["results"]["accuracy"] >= 0.9
    assert project.run("trainyard", "logs", "digits", "-s", "site").count("of 2 computes") == 2


def test_a_new_host_is_prepared_alone(project: Workspace, lab: Lab) -> None:
    project.declare("hosts", "site", gpu2=worker(lab, "node3"))
    assert "Hosts to prepare: gpu2\n" in project.run("pulumi", "preview")
    console = Metal(project.root)  # node2's key is no longer the one that the lab knows
    services = "systemctl show --property=InvocationID containerd kubelet 'trainyard-*' | sort"
    before = console.sudo("node2", services)
    assert "only reload their allow list: gpu1, head" in project.up()
    assert console.sudo("node2", services) == before
    assert project.kubectl("get", "node", "gpu2")["status"]["allocatable"]["nvidia.com/gpu"] == "2"
    assert project.runs("site")["digits"]["attempt"] == 1


def test_careless_edits_are_refused_at_preview(project: Workspace, lab: Lab) -> None:
    file = project.stack_file("site")
    sound = file.read_text()
    salt = next(line for line in sound.splitlines() if line.startswith("encryptionsalt"))
    for text, expected in [
        (sound.replace(lab.host_address("node3"), str(lab.address(99))), "gpu2 cannot leave its address"),
        (f"{salt}\nconfig:\n  trainyard:runs: {{}}\n", "its file now has no hosts"),
        (f"{salt}\n", "missing or empty"),
    ]:
        file.write_text(text)
        assert expected in project.fails("pulumi", "preview")
        assert expected in project.fails(*UP)
    file.write_text(sound)
    project.run("pulumi", "preview", "--expect-no-changes")
