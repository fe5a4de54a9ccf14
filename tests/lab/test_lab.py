"""The lab by itself: blank, sealed, side by side, and gone without a trace."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import pytest

from tests.lab import machine
from tests.workspace import Workspace

# All of these exist only in the namespaces that `outer` makes.
WORLD, MACHINE = "10.77.0.2", "10.77.0.1"
PROBE = """
import socket, sys
for address in sys.argv[1:]:
    for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
        with socket.socket(type=kind) as probe:
            probe.settimeout(1)
            probe.connect_ex((address, 7777)) or probe.send(b"x")
"""
COUNTER = "table inet probe { chain seen { type filter hook prerouting priority 0; th dport 7777 counter; }; }"


def inside(namespace: Path, script: str, stdin: str = "") -> str:
    command = ["nsenter", f"--net={namespace}", "sh", "-ec", script]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


@pytest.fixture
def outer(tmp_path: Path) -> Iterator[dict[str, Path]]:
    """A machine that forwards packets between a neighbour and the world."""
    spaces = {name: tmp_path / name for name in ("machine", "world", "neighbour")}
    for file in spaces.values():
        file.touch()
        subprocess.run(["unshare", f"--net={file}", "ip", "link", "set", "lo", "up"], check=True, timeout=10)
    for number, peer in enumerate(("world", "neighbour")):
        inside(
            spaces["machine"],
            f"ip link add {peer} type veth peer name eth0 netns {spaces[peer]}; "
            f"ip address add 10.77.{number}.1/24 dev {peer}; ip link set {peer} up",
        )
        inside(
            spaces[peer],
            f"ip address add 10.77.{number}.2/24 dev eth0; ip link set eth0 up; "
            f"ip route add default via 10.77.{number}.1",
        )
    inside(spaces["machine"], f"ip route add default via {WORLD}; echo 1 > /proc/sys/net/ipv4/ip_forward")
    for name in ("machine", "world"):
        inside(spaces[name], "nft --file -", COUNTER)
    yield spaces
    subprocess.run(["umount", *spaces.values()], check=True, timeout=10)


def test_nothing_gets_out_or_in_where_the_machine_forwards(project: Workspace, outer: dict[str, Path]) -> None:
    def probes_reached(name: str) -> bool:
        return "packets 0 " not in inside(outer[name], "nft list table inet probe")

    there = ("nsenter", f"--net={outer['machine']}")
    project.run(*there, "trainyard", "lab", "up")
    lab = machine.lab_of(project)
    (lab.folder / "hosts/node1/root/home/lab/probe.py").write_text(PROBE)
    ssh = (*there, "ssh", "-F", ".trainyard/ssh_config", "node1")
    probe = f"python3 probe.py {WORLD} {MACHINE} {lab.address(254)}"
    project.run(*ssh, probe)
    # The filter holds by itself, should the switch ever get a route.
    inside(lab.switch_namespace, f"ip route add default via {lab.address(254)}")
    project.run(*ssh, probe)
    assert not probes_reached("machine")
    assert not probes_reached("world")

    knock = f"timeout 2 bash -c ': < /dev/tcp/{lab.host_address('node1')}/22' && echo open || echo closed"
    assert (inside(outer["machine"], knock), inside(outer["neighbour"], knock)) == ("open\n", "closed\n")
    inside(outer["neighbour"], f"python3 - {WORLD}", PROBE)
    assert probes_reached("world"), "the machine does forward, and the counter does count"
    project.run(*there, "trainyard", "lab", "down")


def test_labs_run_side_by_side_and_start_blank(project: Workspace) -> None:
    project.declare("cluster", "second", lab=True)
    project.declare("hosts", "second", node1={"roles": ["control"]})
    for stack in ("lab", "second"):
        project.run("trainyard", "lab", "up", "-s", stack)
    first, second = machine.lab_of(project), machine.lab_of(project, "second")
    assert first.subnet != second.subnet
    project.run("ssh", "-F", second.ssh_config, "node1", "touch mark")
    project.run("trainyard", "lab", "down", "-s", "second")
    facts = "systemctl is-system-running --wait; ls; command -v containerd kubeadm runc mfsmount python3; true"
    assert project.run("ssh", "-F", first.ssh_config, "node1", facts).split() == ["running", "/usr/bin/python3"]


def test_a_host_cannot_change_the_shared_kernel(project: Workspace) -> None:
    lab = machine.lab_of(project)
    writable = (
        "sudo find /proc/sys $(ls /proc/sysrq-* 2>&-) "
        "-path /proc/sys/net -prune -o -type f -writable -fstype proc -print"
    )
    assert project.run("ssh", "-F", lab.ssh_config, "node1", writable) == ""


def test_down_cleans_up_after_dead_hosts_and_a_lost_record(project: Workspace) -> None:
    lab = machine.lab_of(project)
    namespaces = machine.namespaces_of(lab)
    psutil.Process(int((lab.folder / "hosts/node1/pid").read_text())).kill()
    (lab.folder / "lab.json").write_text('{"name": "cut of')
    project.run("trainyard", "lab", "down", "-s", "lab")
    assert machine.traces_of(lab, namespaces) == []


@pytest.mark.parametrize(
    "made", ["lab.json", "switch.net", "mirror.log", "hosts/node1/host.net", "hosts/node2/config.json"]
)
@pytest.mark.parametrize("then", ["down", "up"])
def test_a_killed_start_can_be_finished_or_taken_down(project: Workspace, made: str, then: str) -> None:
    lab = machine.lab_of(project)
    with project.start("trainyard", "lab", "up", "-s", "lab") as process:
        deadline = time.monotonic() + 60
        while not (lab.folder / made).exists() and time.monotonic() < deadline:
            time.sleep(0.001)
        process.kill()
    assert process.returncode < 0
    if then == "up":
        project.run("trainyard", "lab", "up", "-s", "lab")
        assert project.ssh("node2", "hostname") == "node2\n"
    namespaces = machine.namespaces_of(lab)
    project.run("trainyard", "lab", "down", "-s", "lab")
    assert machine.traces_of(lab, namespaces) == []


def test_without_root_it_says_so_at_once(project: Workspace) -> None:
    # It may read root's files, so that it gets as far as the check.
    nobody = ("setpriv", "--reuid=65534", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
    for command in (["python", "-m", "trainyard", "lab", "up", "-s", "lab"], ["bash", "scripts/demo"]):
        assert project.fails(*nobody, *command).startswith("The lab needs root")
