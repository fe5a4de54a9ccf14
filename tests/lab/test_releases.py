"""Programs out of official images, from a registry on loopback. The unit tests cover releases' archives."""

from dataclasses import replace

import pytest

from tests.servers import registry_on_loopback
from tests.stand_in_releases import obtain, push_image
from trainyard.client.build import catalog, official
from trainyard.client.build.releases import OFFICIAL
from trainyard.spec.platform.cluster import Sources

FLANNEL = catalog.FLANNEL.inputs["program"]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with registry_on_loopback(tmp_path_factory.mktemp("registry")) as address:
        yield address


@pytest.fixture(autouse=True)
def lock(registry, tmp_path, monkeypatch):
    """The registry is the makers' own for these tests."""
    for name, build in OFFICIAL.items():
        monkeypatch.setitem(OFFICIAL, name, replace(build, home=f"http://{registry}"))
    monkeypatch.delenv("TRAINYARD_RELEASES")
    monkeypatch.setenv("TRAINYARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(official, "LOCK", tmp_path / "releases.lock")
    official.LOCK.touch()
    return official.LOCK


def test_a_program_comes_out_of_the_pinned_image_wherever_its_tag_has_moved(registry, lock):
    lock.write_text(push_image(OFFICIAL["flannel"], registry, b"official"))
    push_image(OFFICIAL["flannel"], registry, b"altered")
    assert obtain(FLANNEL, Sources())[0] == "official"


def test_a_mirror_with_another_image_under_the_tag_is_not_used(registry, lock):
    lock.write_text(push_image(OFFICIAL["flannel"], registry, b"official"))
    push_image(OFFICIAL["flannel"], f"{registry}/altered", b"altered")
    program, said = obtain(FLANNEL, Sources(images=f"http://{registry}/altered"))
    assert (program, "Compiling flannel instead." in said) == ("compiled", True), said
