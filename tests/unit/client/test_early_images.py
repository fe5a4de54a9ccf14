"""Which hosts of a new cluster pull which images before a pod asks for them."""

from pathlib import Path

import pytest

from tests.unit.conftest import HOSTS
from trainyard.client.build.image import Image
from trainyard.client.project.early_images import early_images

ON_BOTH = "image: pytorch, command: 'true', nodes: 2"


def pulled(load, monkeypatch, run, folder=Path("/")):
    monkeypatch.setattr(Image, "folder", folder)
    found = early_images(load(f"{HOSTS}trainyard:runs: {{a: {{{run}}}}}"))
    return {host: {image.repository for image in images} for host, images in found.items()}


def test_a_run_on_every_worker_is_pulled_there_and_the_addons_on_the_control_host(load, monkeypatch):
    found = pulled(load, monkeypatch, ON_BOTH)
    assert found["gpu1"] == found["gpu2"] == {"pytorch", "supervisor", "debian"}
    assert {"controller", "training-operator"} < found["head"]
    assert "pytorch" not in found["head"]


@pytest.mark.parametrize(
    "run", ["image: pytorch, command: 'true'", f"{ON_BOTH}, suspend: true", f"{ON_BOTH}, gpus: 1, launch: per-node"]
)
def test_workers_pull_nothing_that_they_may_not_need(load, monkeypatch, run):
    assert pulled(load, monkeypatch, run)["gpu1"] == set()


def test_no_host_waits_for_an_image_that_is_not_built(load, monkeypatch, tmp_path):
    assert not any(pulled(load, monkeypatch, ON_BOTH, tmp_path / "none").values())
