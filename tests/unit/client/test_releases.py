"""Official releases. A web server on loopback is the makers' own, and small stand-ins take the programs' places."""

import json
import re
import socket
import subprocess
import time
from dataclasses import replace

import pytest

from tests.loopback import free_port
from tests.stand_in_releases import obtain, release_server
from tests.workspace import CHECKOUT
from trainyard.client.build import catalog, official, release_access, releases
from trainyard.client.build.golang import GoModule
from trainyard.client.build.recipe import ensure_built, with_needs
from trainyard.client.build.releases import OFFICIAL, PULUMI_RELEASE, tool_releases
from trainyard.client.bundle.packages import Package, in_artifact
from trainyard.client.project.kubernetes_provider import PROGRAM, ensure_provider
from trainyard.client.project.prebuild import recipes_of
from trainyard.client.project.setup import PULUMI_PROGRAMS, set_up
from trainyard.client.project.tools import sources_of_tools
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import load_named
from trainyard.spec.platform.cluster import Sources
from trainyard.spec.project import Project

PULUMI = OFFICIAL["pulumi"]
HOSTS = "  trainyard:hosts: {head: {address: 192.0.2.11, roles: [control, worker]}}\n"


def move_makers(monkeypatch, url):
    monkeypatch.setattr(releases, "_GITHUB", url)
    for name, build in OFFICIAL.items():
        monkeypatch.setitem(OFFICIAL, name, replace(build, home=url))


@pytest.fixture
def makers(tmp_path, monkeypatch):
    with release_server(tmp_path / "web") as server:
        move_makers(monkeypatch, server.url)
        monkeypatch.delenv("TRAINYARD_RELEASES")
        monkeypatch.setenv("TRAINYARD_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "pulumi-home"))
        monkeypatch.setattr(release_access, "_probes", {})
        monkeypatch.setattr(official, "LOCK", tmp_path / "releases.lock")
        official.LOCK.write_text(server.publish(PULUMI, {"pulumi/pulumi": b"official"}))
        yield server


def test_the_lock_pins_each_build_of_todays_versions():
    systems = ("linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64")
    builds = {*OFFICIAL.values(), *(each for system in systems for each in tool_releases(system).values())}
    pinned = re.findall(r"(?m)^[0-9a-f]{64}  (\S+)$", official.LOCK.read_text())
    assert sorted(pinned) == sorted(each.title for each in builds)


def test_all_that_the_demo_would_compile_has_an_official_build():
    wanted = [*catalog.TOOLS, catalog.KUBERNETES_PROVIDER, *recipes_of(load_named(Project(CHECKOUT), "lab"))]
    assert {each.name for each in with_needs(wanted) if isinstance(each, GoModule)} == set(OFFICIAL)


def test_the_toolkit_comes_out_of_a_debian_package(makers):
    toolkit = catalog.host_archives("1.34", with_gpus=True)["nvidia_toolkit"].needs()[0]
    programs = {"nvidia-container-runtime": b"runtime", "nvidia-ctk": b"ctk"}
    official.LOCK.write_text(makers.publish(OFFICIAL[toolkit.name], programs | {"nvidia-cdi-hook": b"hook"}))
    assert {
        file.name: file.read_bytes() for file in (ensure_built(toolkit, Sources(), print) / "bin").iterdir()
    } == programs


def test_official_manifests_lose_their_descriptions_but_no_field_of_that_name(makers):
    release = OFFICIAL[catalog.OPERATOR_MANIFESTS.name]
    field = {"description": {"type": "string", "description": "Words"}}
    documents = [{"file": file, "versions": [{"description": "Words", "properties": field}]} for file in release.files]
    official.LOCK.write_text(makers.publish_manifests(release, documents))
    folder = ensure_built(catalog.OPERATOR_MANIFESTS, Sources(), print)
    bare = [{"properties": {"description": {"type": "string"}}}]
    expected = [{"file": file, "versions": bare} for file in release.files]
    assert (json.loads((folder / "manifests.json").read_text()), catalog.GO.folder.exists()) == (expected, False)


def test_an_altered_role_is_not_used(makers):
    release, said = OFFICIAL[catalog.OPERATOR_MANIFESTS.name], []
    official.LOCK.write_text(makers.publish_manifests(release, [{"rules": []}] * len(release.files)))
    (makers.folder / release.paths[-1]).write_text("---\nrules: [everything]\n")
    assert not catalog.OPERATOR_MANIFESTS.fetch_official(Sources(), said.append)
    assert f"{release.title} has the SHA-256" in said[-1]


def test_by_default_a_release_needs_no_compiler_and_is_listed_as_such(makers):
    program = ensure_built(catalog.PULUMI, Sources(), print) / "bin/pulumi"
    assert (program.read_text(), program.stat().st_mode & 0o777) == ("official", 0o755)
    assert not catalog.GO.folder.exists()
    assert list(in_artifact(catalog.PULUMI)) == [Package("generic", "pulumi/pulumi", PULUMI_RELEASE)]


def test_a_mirror_takes_the_makers_place(makers, tmp_path):
    with release_server(makers.folder) as mirror:
        assert (obtain(catalog.PULUMI, Sources(releases=f"{mirror.url}/"))[0], makers.asked) == ("official", [])


@pytest.mark.parametrize("is_mirror", [False, True])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda server: server.publish(PULUMI, {"pulumi/pulumi": b"altered"}), f"{PULUMI.title} has the SHA-256"),
        (lambda server: (server.folder / PULUMI.path).unlink(), f"answers 404 for {PULUMI.title}"),
        (lambda server: official.LOCK.write_text(server.publish(PULUMI, {"README": b""})), "holds no pulumi"),
    ],
)
def test_a_bad_release_is_named_and_not_used(makers, is_mirror, spoil, cause):
    spoil(makers)
    program, said = obtain(catalog.PULUMI, Sources(releases=makers.url if is_mirror else None))
    assert (program, cause in said, "Compiling pulumi instead." in said) == ("compiled", True, True), said


def test_a_path_in_the_archive_leads_nowhere(makers, tmp_path):
    official.LOCK.write_text(makers.publish(PULUMI, {"../../../pulumi": b"official"}))
    assert obtain(catalog.PULUMI, Sources())[0] == "official"
    assert not (tmp_path / "cache/pulumi").exists()


def test_a_mirror_that_is_down_is_named(makers):
    program, said = obtain(catalog.PULUMI, Sources(releases=f"http://127.0.0.1:{free_port()}"))
    assert (program, "does not answer" in said, makers.asked) == ("compiled", True, [])


def test_a_silent_server_costs_seconds_and_only_once(makers, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        move_makers(monkeypatch, f"http://127.0.0.1:{silent.getsockname()[1]}")
        with official.LOCK.open("a") as lock:
            lock.write(makers.publish(OFFICIAL["pulumi-kubernetes"], {PROGRAM: b"official"}))
        started = time.monotonic()
        outcomes = [obtain(each, Sources()) for each in (catalog.PULUMI, catalog.KUBERNETES_PROVIDER)]
    assert time.monotonic() - started < 7
    assert [(program, "is out of reach" in said) for program, said in outcomes] == [("compiled", True)] * 2


@pytest.mark.parametrize("closed_by", ["switch", "switch and mirror", "bundle", "go", "apt"])
def test_no_server_is_asked(makers, monkeypatch, tmp_path, closed_by):
    mirrors = {"go": {"go": makers.url}, "apt": {"apt": makers.url}, "switch and mirror": {"releases": makers.url}}
    if closed_by.startswith("switch"):
        monkeypatch.setenv("TRAINYARD_RELEASES", "off")
    if closed_by == "bundle":
        monkeypatch.setenv("TRAINYARD_CACHE", str(tmp_path / ".trainyard/bundle/cache"))
    assert (obtain(catalog.PULUMI, Sources(**mirrors.get(closed_by, {})))[0], makers.asked) == ("compiled", [])


@pytest.mark.parametrize("rest", [HOSTS, "  trainyard:hosst: {}\n"], ids=["sound", "with a mistake"])
def test_one_stack_with_a_mirror_keeps_the_tools_from_public_servers(makers, tmp_path, rest):
    (tmp_path / "stacks").mkdir()
    (tmp_path / "stacks/Pulumi.a.yaml").write_text(f"config:\n{HOSTS}")
    cluster = f'config:\n  trainyard:cluster:\n    mirrors: {{apt: "{makers.url}"}}\n'
    (tmp_path / "stacks/Pulumi.b.yaml").write_text(cluster + rest)
    assert (obtain(catalog.PULUMI, sources_of_tools(Project(tmp_path)))[0], makers.asked) == ("compiled", [])


def test_a_misspelt_switch_is_refused(makers, monkeypatch):
    monkeypatch.setenv("TRAINYARD_RELEASES", "false")
    with pytest.raises(TrainyardError, match="Set it to `off`"):
        obtain(catalog.PULUMI, Sources())
    assert makers.asked == []


def test_a_mac_gets_pulumi_and_its_provider_but_no_altered_one(makers, root, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    cli, provider = tool_releases("darwin-arm64").values()
    script = b"#!/bin/sh\necho official\n"
    pins = makers.publish(cli, {f"pulumi/{name}": script for name in PULUMI_PROGRAMS})
    official.LOCK.write_text(pins + makers.publish(provider, {PROGRAM: script}))
    (programs := root / ".venv/bin").mkdir(parents=True)
    for name in ("activate", "kubectl"):
        (programs / name).touch()
    set_up(Project(root), print)
    assert (programs / "pulumi").resolve().with_name("pulumi-language-python").exists()

    makers.publish(provider, {PROGRAM: b"altered"})
    with pytest.raises(TrainyardError, match=r"(?s)has the SHA-256.*pulumi plugin install"):
        ensure_provider(Project(root), print)
    official.LOCK.write_text(makers.publish(provider, {PROGRAM: script}))
    ensure_provider(Project(root), print)
    for name in ("pulumi", PROGRAM):
        assert subprocess.check_output([programs / name], cwd=root, timeout=30) == b"official\n"
