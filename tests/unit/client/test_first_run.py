"""The order of a cold build, its estimate, and what the demo does about an earlier try."""

import json
import os
import re
import socket
import subprocess
import threading
import time

import pytest

from trainyard.client.build import catalog
from trainyard.client.build.estimate import BuildEstimate
from trainyard.client.build.golang import GoModule
from trainyard.client.build.lanes import build_in_lanes, lacking
from trainyard.client.build.unused_code import SHARING_PROGRAMS
from trainyard.client.project.demo_stack import is_locked_by_dead_process
from trainyard.client.system.commands import run
from trainyard.client.system.orphans import cancelled
from trainyard.common.errors import TrainyardError
from trainyard.spec.project import Project

WANTED = [*catalog.TOOLS, catalog.KUBERNETES_PROVIDER, *catalog.host_archives("1.34", True).values(), catalog.FLANNEL]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINYARD_CACHE", str(tmp_path / "cache"))
    yield
    cancelled.clear()


def test_only_what_is_lacking_is_built_again():
    assert [each.name for each in lacking([catalog.FLANNEL])] == [
        *("debian-root", "debian-image", "flannel", "flannel-image")
    ]
    catalog.DEBIAN.folder.mkdir(parents=True)
    catalog.FLANNEL.inputs["program"].folder.with_suffix(".unfinished").mkdir()
    assert [each.name for each in lacking([catalog.FLANNEL])] == ["flannel", "flannel-image"]


def test_downloads_start_beside_two_compilers_and_each_artifact_is_built_once():
    recipes, built, first_three = lacking(WANTED), [], threading.Barrier(3, timeout=20)

    def build(recipe):
        built.append(recipe)
        if len(built) <= 3:
            first_three.wait()

    build_in_lanes(recipes, build)
    assert sorted(isinstance(each, GoModule) for each in built[:3]) == [False, True, True]
    assert sorted(each.key for each in built) == sorted(each.key for each in recipes)


def test_the_programs_that_share_compiled_packages_pin_the_same_libraries():
    texts = [(catalog.IMAGES / name / "go.mod").read_text() for name in SHARING_PROGRAMS]
    provider, coredns, flannel = (dict(re.findall(r"(?m)^\t(\S+) (v\S+)", text)) for text in texts)
    for other in (provider, flannel):
        assert "k8s.io/client-go" in (common := coredns.keys() & other.keys())
        assert {name: other[name] for name in common} == {name: coredns[name] for name in common}


def test_a_failure_ends_the_other_builds_and_is_the_one_reported():
    def build(recipe):
        if recipe is catalog.PULUMI:
            raise TrainyardError("the mirror is down")
        run("sleep", "60")

    started = time.monotonic()
    with pytest.raises(TrainyardError, match="the mirror is down"):
        build_in_lanes(lacking(WANTED), build)
    assert time.monotonic() - started < 20


@pytest.mark.parametrize("slowness", [0.5, 3])
def test_the_estimate_learns_the_machines_speed(monkeypatch, slowness):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    names, now = ["pulumi", "pulumi-kubernetes"], 0
    first, second = (BuildEstimate([name], []).seconds_left([], []) * slowness for name in names)
    estimate = BuildEstimate(names, [], clock=lambda: now)
    while (now := now + 1) < first:
        assert estimate.seconds_left(["pulumi"], []) > 0
    guess = estimate.seconds_left([], ["pulumi"])
    assert abs(guess - second) < abs(second / slowness - second) * 0.7
    assert BuildEstimate(names, downloaded=names).seconds_left([], []) < 30


def test_only_the_lock_of_a_process_that_has_ended_here_is_stale(tmp_path):
    (folder := tmp_path / ".trainyard/state/.pulumi/locks/organization/trainyard/lab").mkdir(parents=True)
    (ended := subprocess.Popen(["true"])).wait(10)

    def is_stale(pid, hostname):
        (folder / "a.json").write_text(json.dumps({"pid": pid, "hostname": hostname}))
        return is_locked_by_dead_process(Project(tmp_path))

    assert not is_locked_by_dead_process(Project(tmp_path))
    assert is_stale(ended.pid, socket.gethostname())
    assert not is_stale(os.getpid(), socket.gethostname())
    assert not is_stale(ended.pid, "another-machine")
