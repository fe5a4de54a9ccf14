"""What a lab may leave on this machine, read without trainyard's help."""

import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.workspace import Workspace
from trainyard.client.lab.record import Lab
from trainyard.spec.project import Project

# These move by themselves.
_COUNTERS = (
    "random/",
    "ns_last_pid",
    "pty/nr",
    "-nr",
    "-state",
    "dentry",
    "quota/",
    "_count",
    "stat_refresh",
    "perf_event_max_sample_rate",
)


def lab_of(project: Workspace, stack: str = "lab") -> Lab:
    return Lab.of(Project(project.root.resolve()), stack)


def kernel_settings() -> dict[str, bytes]:
    settings = {"swaps": b"".join(line.split()[0] for line in Path("/proc/swaps").read_bytes().splitlines())}
    for file in Path("/proc/sys").rglob("*"):
        if file.is_file() and "/ty-" not in str(file) and not any(part in str(file) for part in _COUNTERS):
            with suppress(OSError):
                settings[str(file)] = file.read_bytes()
    return settings


def namespaces_of(lab: Lab) -> set[int]:
    return {file.stat().st_ino for file in [*lab.folder.glob("*.net"), *lab.folder.glob("hosts/*/host.net")]}


def traces_of(lab: Lab, namespaces: set[int]) -> list[str]:
    found = [line for line in Path("/proc/self/mountinfo").read_text().splitlines() if lab.name in line]
    found += [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if lab.name in folder]
    found += [name for _, name in socket.if_nameindex() if lab.name in name]
    found += [str(lab.folder)] if lab.folder.exists() else []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            held = Path(f"/proc/{process.pid}/ns/net").stat().st_ino in namespaces
            if held or lab.name in " ".join(process.cmdline()) + Path(f"/proc/{process.pid}/cgroup").read_text():
                found.append(f"process {process.pid} {process.name()}")
    return found


def tool_processes(project: Workspace) -> list[str]:
    """Those that a command started in the project, leaving out the lab's own."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = " ".join(process.cmdline())
            is_ours = Path(process.cwd()).is_relative_to(project.root) or "/tmp/ty-" in words
            if is_ours:
                found.append(words)
    return found


def ssh_logins(project: Workspace, host: str) -> int:
    """Read from the host's disk, since asking over SSH would add one."""
    pid = (lab_of(project).folder / "hosts" / host / "pid").read_text()
    journal = [
        "nsenter",
        f"--target={pid}",
        "--mount",
        "--pid",
        "journalctl",
        "--unit=ssh",
        "--grep=Accepted",
        "--quiet",
    ]
    return len(subprocess.run(journal, capture_output=True, text=True, timeout=30).stdout.splitlines())
