"""`trainyard_settings`, with which the roles write files and restart services."""

import grp
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.workspace import CHECKOUT

PLUGINS = CHECKOUT / "playbooks/plugins"
GROUP = grp.getgrgid(os.getgid()).gr_name
SECRET = 'it\'s a "wörd"\\'


@pytest.fixture
def task(tmp_path):
    """Gives a function that does a task on one file, and keeps the host's marks in the test's folder."""
    outcome = runpy.run_path(str(PLUGINS / "modules/trainyard_settings.py"))["outcome"]
    outcome.__globals__.update(
        PENDING=tmp_path / "pending", OPTIONS=tmp_path / "options", IN_EFFECT=tmp_path / "settings"
    )

    def do(content, command=None, secret=None):
        file = {"path": str(tmp_path / "etc/file"), "content": content, "group": GROUP, "executable": False}
        given = {
            "name": "test",
            "digest": str(len(content)),
            "files": [file],
            "secret": secret,
            "command": command,
            "services": [],
        }
        return outcome(given | {"start": True, "restart": True, "optional": False, "remove": False}, False)

    return do


def test_a_change_stays_due_until_its_command_has_succeeded(task, tmp_path):
    counted = ["sh", "-c", f"echo >> {tmp_path}/runs"]
    assert task("new\n", ["sh", "-c", "echo why >&2; false"])["msg"].endswith("failed: why")
    changes = [task(text, counted)["changed"] for text in ("new\n", "new\n", "# a comment\nnew\n")]
    assert (changes, (tmp_path / "runs").read_text()) == ([True, False, True], "\n")


@pytest.mark.parametrize(
    "drift",
    ["echo more >> etc/file", "chmod 600 etc/file", "rm etc/file", "touch pending/test", ": > settings/test.json"],
)
def test_the_facts_know_settings_to_be_in_effect_until_they_drift(task, tmp_path, drift):
    in_effect = runpy.run_path(str(PLUGINS / "modules/trainyard_facts.py"))["settings_in_effect"]
    in_effect.__globals__.update(STATE=tmp_path)
    task("new\n", ["false"])
    assert in_effect() == []
    task("new\n", ["true"])
    assert in_effect() == ["4"]
    subprocess.run(drift, shell=True, cwd=tmp_path, check=True, timeout=10)
    assert in_effect() == []


def test_a_secret_is_in_a_closed_file_and_in_no_result(task, tmp_path):
    file = tmp_path / "etc/file"
    results = [task("key=@SECRET@\n", ["sh", "-c", f"cat {file}; false"], "first")]
    results += [task("key=@SECRET@\nmore\n", secret="first"), task("key=@SECRET@\n", secret="second")]
    file.chmod(0o644)
    assert task("key=@SECRET@\n", secret="second")["changed"]
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("key=second\n", 0o640)
    assert "first" not in str(results)
    assert "second" not in str(results)


def test_ansible_brings_the_options_to_the_host_unchanged(tmp_path):
    (same := tmp_path / "same").write_text(f"模型 {SECRET}\n")
    same.chmod(0o640)
    files = {"files": [{"path": str(same), "content": "模型 @SECRET@\n", "group": GROUP}], "secret": SECRET}
    tasks = [
        {"trainyard_settings": {"name": "same"} | files},
        {"trainyard_settings": {"name": "new", "files": [{"path": str(tmp_path / "new"), "content": "a line\n"}]}},
        {"trainyard_settings": {"name": "wrong", "service": "a"}},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    (tmp_path / "play.yml").write_text(json.dumps([play | {"vars": {"ansible_python_interpreter": sys.executable}}]))
    folders = {"ANSIBLE_LIBRARY": PLUGINS / "modules", "ANSIBLE_ACTION_PLUGINS": PLUGINS / "action"}
    said = subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "--check", "--diff", "-vvv", "play.yml"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "HOME": tmp_path, "LC_ALL": "C.UTF-8"} | folders,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    ).stdout
    assert "ok=2 changed=1 unreachable=0 failed=1" in " ".join(said.split())
    assert "+a line" in said
    assert "Unsupported parameters" in said
    assert "wörd" not in said
    assert not (tmp_path / "new").exists()
