"""A run does not hold GPUs in silence without using them. A file stands in for CUDA's device."""

import os
import threading
from types import SimpleNamespace

import pytest

from tests.unit.fake_cluster import end
from tests.unit.scene import Scene, stamped
from trainyard.client.runs.summary import status_text
from trainyard.pod.api import GPUS_BUSY, GPUS_QUIET, GPUS_UNUSED, GPUS_USED
from trainyard.pod.supervisor import gpu_use


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    scene.submit(job=scene.job(gpus=1), protocol=3)
    return scene


@pytest.mark.parametrize(("is_used", "expected"), [(True, []), (False, [GPUS_UNUSED])])
def test_the_supervisor_says_if_nothing_has_opened_the_device(tmp_path, monkeypatch, is_used, expected):
    said, is_over = [], threading.Event()
    monkeypatch.setattr(gpu_use, "_AT_END_SECONDS", 0)
    monkeypatch.setattr(gpu_use, "write_line", lambda line, _: said.append(line))
    is_over.set()
    with (tmp_path / ("device" if is_used else "other")).open("w"):
        gpu_use.watch_gpu_use(is_over, str(tmp_path / "device"))
    assert said == expected


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["0\n0"] * 4 + ["0\n97", "0\n0"], [(600, GPUS_QUIET), (1000, GPUS_BUSY)]),
        (["0", "0", "1"] * 2, []),
        (["[N/A]"] * 4, []),
        ([""] * 4, []),
    ],
    ids=["idle and back", "now and then", "MIG", "no answer"],
)
def test_the_supervisor_says_when_the_gpus_stop_working(tmp_path, monkeypatch, answers, expected):
    def wait(_):
        clock.now += 200
        (tmp_path / "answer").write_text(answer := next(coming, "end"))
        return answer == "end"

    said, coming, clock = [], iter(answers), SimpleNamespace(now=0, monotonic=lambda: clock.now)
    (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\ncat {tmp_path}/answer")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(gpu_use, "time", clock)
    monkeypatch.setattr(gpu_use, "write_line", lambda line, _: said.append((clock.now, line)))
    (is_used := threading.Event()).set()
    gpu_use.watch_gpu_work(SimpleNamespace(wait=wait), is_used)
    assert said == expected


def test_work_counts_as_use_also_if_its_process_cannot_be_seen(tmp_path, monkeypatch):
    said, is_over, figures = [], threading.Event(), iter([b"0", b"[N/A]", b"0"])
    for name, seconds in {"IDLE_SECONDS": 0.3, "_BUSY_PAUSE": 0.01, "_QUIET_PAUSE": 0.01}.items():
        monkeypatch.setattr(gpu_use, name, seconds)
    monkeypatch.setattr(gpu_use, "_utilisation", lambda: {next(figures, b"80")})
    monkeypatch.setattr(gpu_use, "write_line", lambda line, _: said.append(line))
    gpu_use.watch_gpu_use(is_over, str(tmp_path / "device"), 0.01)
    is_over.set()
    assert (said, list(figures)) == ([GPUS_UNUSED, GPUS_USED], [])


def test_idle_gpus_are_a_warning_until_they_are_used(scene):
    worker = scene.start()[1]["metadata"]["name"]
    scene.logs[worker] = stamped(GPUS_UNUSED)
    scene.reconcile(5)
    assert f"warning: nothing has started CUDA in {worker}" in status_text(scene.run())
    scene.logs[worker] += stamped(GPUS_USED, second=2)
    assert "idleGpus" not in scene.reconcile(5)


@pytest.mark.parametrize(
    ("error", "meaning"),
    [
        ("Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized", "Fabric Manager"),
        ("RuntimeError: CUDA error: no kernel image is available for execution on the device", "generation"),
        ("RuntimeError: The NVIDIA driver on your system is too old (found version 12020).", "too old"),
    ],
)
def test_errors_of_cuda_are_explained(scene, error, meaning):
    for pod in scene.start():
        scene.logs[pod["metadata"]["name"]] = stamped(error)
        end(pod, 1)
    scene.reconcile()
    status = scene.reconcile(5)
    assert (status["state"], status["cause"], meaning in status["message"]) == ("Failed", "cuda", True)


@pytest.mark.parametrize(
    ("earlier", "raised", "cause"),
    [
        ("W0101 CUDA driver version is insufficient for CUDA runtime version", "KeyError: 'label'", "exit"),
        ("CUDA out of memory. Halving the batch.", "KeyError: 'label'", "exit"),
        ("UserWarning: Error 802: system not yet initialized", "RuntimeError: No CUDA GPUs are available", "cuda"),
        ("step 7", "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory", "memory"),
    ],
)
def test_an_earlier_message_explains_only_an_exception_about_gpus(scene, earlier, raised, cause):
    for pod in scene.start():
        scene.logs[pod["metadata"]["name"]] = stamped(earlier, "Traceback (most recent call last):", raised)
        end(pod, 1)
    scene.reconcile()
    assert scene.reconcile(5)["cause"] == cause
