"""Installed from a git URL, and built by Ansible before Pulumi has seen it."""

import json
import re

import pytest

from tests.workspace import Workspace, git_url

PLAYBOOK = ("ansible-playbook", "site.yml", "-e", "stack=lab")
# Every file of the host that a role could touch, with its time.
FILES = "sudo find /etc /usr /var/lib /mnt -xdev -type f -printf '%p %T@\\n' | grep -v /var/lib/systemd | sort | cksum"
COMMENT = "{{ 7 * 7 }} $(id) 'quoted'"


@pytest.fixture(scope="module")
def source(tmp_path_factory: pytest.TempPathFactory) -> str:
    return git_url(tmp_path_factory.mktemp("repository"))


def changes(said: str) -> list[int]:
    return [int(count) for count in re.findall(r"changed=(\d+)", said)]


def test_a_lab_that_is_down_is_not_contacted(project: Workspace) -> None:
    assert "trainyard lab up -s lab" in project.fails(*PLAYBOOK)


def test_check_on_blank_hosts_shows_all_and_changes_nothing(project: Workspace) -> None:
    project.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", COMMENT, "-f", "key")
    user = {"keys": [(project.root / "key.pub").read_text().strip()], "sudo": True}
    project.declare("cluster", users={"operator1": user}, sysctl={"net.core.somaxconn": "5000"})
    project.run("trainyard", "lab", "up")
    before = [project.ssh(host, FILES) for host in ("node1", "node2")]
    said = project.run(*PLAYBOOK, "--check", "--diff")
    for shown in ("moosefs-client", "+net.core.somaxconn = 5000", "+runtimes.runc.options.SystemdCgroup = true"):
        assert shown in said
    assert [project.ssh(host, FILES) for host in ("node1", "node2")] == before


def test_ansible_alone_builds_the_cluster_and_then_rests(project: Workspace) -> None:
    said = project.run(*PLAYBOOK, "--diff", "-vvv")
    for secret in project.ssh(
        "node1", "sudo sh -c 'cd /etc/trainyard/secrets; grep -h . registry-p* moosefs-*'"
    ).split():
        assert secret not in said
    assert not re.search(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|client-key-data", said)
    assert len(project.kubectl("get", "nodes")["items"]) == 2
    assert changes(project.run(*PLAYBOOK)) == [0, 0]


def test_the_declared_user_and_settings_are_there_as_typed(project: Workspace) -> None:
    facts = "sudo sysctl -n net.core.somaxconn; cat .ssh/authorized_keys"
    said = project.run("ssh", "-F", ".trainyard/ssh_config", "-i", "key", "operator1@node2", facts)
    assert said.startswith("5000\n")
    assert said.endswith(f"{COMMENT}\n")


def test_drift_is_shown_and_mended_within_a_limit_and_a_tag(project: Workspace) -> None:
    project.ssh("node2", "echo '# edited' | sudo tee -a /etc/containerd/config.toml")
    narrow = ("--limit", "node2", "--tags", "containerd")
    assert "-# edited" in project.run(*PLAYBOOK, *narrow, "--check", "--diff")
    assert changes(project.run(*PLAYBOOK, *narrow)) == [1]


def test_each_kind_of_drift_is_mended_under_its_own_tag(project: Workspace) -> None:
    drifts = {
        "users": "rm /etc/sudoers.d/trainyard",
        "nvidia": "chmod 644 /usr/local/lib/trainyard/nvidia-runtime",
        "kubelet": "systemctl stop trainyard-health",
        "volumes": "systemctl disable trainyard-volumes",
    }
    project.ssh("node2", f"sudo sh -ec '{'; '.join(drifts.values())}'")
    for tag in drifts:
        assert changes(project.run(*PLAYBOOK, "--tags", tag)) == [0, 1], tag
    assert changes(project.run(*PLAYBOOK)) == [0, 0]


def test_what_a_task_of_the_users_has_just_changed_is_mended_in_the_same_run(project: Workspace) -> None:
    file = "/etc/modules-load.d/trainyard.conf"
    removal = {"ansible.builtin.file": {"path": file, "state": "absent"}}
    plays = [{"roles": ["preflight"], "tasks": [removal]}, {"roles": ["kernel"]}]
    project.write("own.yml", json.dumps([play | {"hosts": "all"} for play in plays]))
    assert changes(project.run("ansible-playbook", "own.yml", "-e", "stack=lab")) == [2, 2]
    assert "overlay" in project.ssh("node2", f"cat {file}")


def test_the_demo_then_takes_the_same_cluster_over(project: Workspace) -> None:
    cluster = project.kubectl("get", "namespace", "kube-system")["metadata"]["uid"]
    project.run("scripts/demo")
    assert project.kubectl("get", "namespace", "kube-system")["metadata"]["uid"] == cluster
    assert project.runs()["digits"]["results"]["accuracy"] >= 0.9
