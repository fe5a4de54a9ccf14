"""A blank virtual machine with Debian's own kernel and cgroup v2 becomes a node, as a real host does.

The control host is a lab host: on an emulated processor, an API server misses kubeadm's deadline.
"""

import subprocess
import time

import pytest

from tests.lab.guest import started_guest
from tests.lab.metal import QUICK, on
from tests.workspace import eventually
from trainyard.client.build.debian import DebianRoot

SERVER = DebianRoot(
    "server-root",
    (
        *("linux-image-cloud-amd64", "systemd", "systemd-sysv", "udev", "dbus", "kmod", "procps", "python3"),
        *("iproute2", "openssh-server", "sudo"),
    ),
)
# What an installer leaves. The swap is a unit of its own, and is not in fstab.
INSTALL = """
useradd --create-home lab; install -D -o lab /lab.pub /home/lab/.ssh/authorized_keys
echo 'lab ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/lab
fallocate --length 64M /swap; chmod 600 /swap; mkswap /swap
date --set='40 seconds ago'
systemctl enable --now swap.swap systemd-networkd
rm /install
"""
INSTALL_UNIT = """
[Unit]
ConditionPathExists=/install
Before=ssh.service
[Service]
Type=oneshot
ExecStart=/bin/sh -e /install
"""
WRITE = """
findmnt --noheadings --output=FSTYPE --target="$TRAINYARD_OUTPUT" > "$TRAINYARD_OUTPUT/$NAME"
cat /sys/fs/cgroup/memory.max
"""


def in_guest(site, script, check=True):
    login = ["ssh", "-i", site.lab.ssh_key, "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"]
    login += [f"-oBindInterface={site.lab.link}", "-oConnectTimeout=20", f"lab@{site.lab.address(120)}"]
    done = subprocess.run([*login, "sudo sh -e"], input=script, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def guest(site, tmp_path_factory):
    site.deliver(node1={})
    address, work = site.lab.address(120), tmp_path_factory.mktemp("guest")
    files = {
        "install": INSTALL,
        "lab.pub": site.lab.ssh_key.with_suffix(".pub").read_text(),
        "etc/hostname": "guest\n",
        "etc/hosts": "127.0.0.1 localhost\n127.0.1.1 guest\n",
        "etc/systemd/system/install.service": INSTALL_UNIT,
        "etc/systemd/system/swap.swap": "[Swap]\nWhat=/swap\n[Install]\nWantedBy=swap.target\n",
        "etc/systemd/network/eth0.network": (
            f"[Match]\nName=eth0\n[Network]\nAddress={address}/25\nGateway={site.lab.gateway}\n"
        ),
    }
    for path, text in files.items():
        (file := work / "upper" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    with started_guest(SERVER, work, "net.ifnames=0 systemd.wants=install.service", network=site.lab.switch_namespace):
        eventually(lambda: in_guest(site, "echo up", check=False), 600, pause=5)
        yield


def write_from_the_guest(site, name):
    run = QUICK | {"command": WRITE, "env": {"NAME": name}, "memory": "256Mi", "output": "data", "pod": on("guest")}
    site.write_runs(**{name: run})
    site.up()
    assert site.sudo("node1", f"find /mnt/trainyard/data/files/ -name {name} -type f | xargs cat") == "nfs4\n"
    assert str(256 * 2**20) in site.run("trainyard", "logs", name, "-s", "site")


def test_a_blank_host_becomes_a_node_and_a_pod_writes_through_the_kernels_nfs(site):
    assert "/swap" in in_guest(site, "cat /proc/swaps")
    assert "br_netfilter" not in in_guest(site, "lsmod")
    site.sudo("node1", "dpkg --purge systemd-timesyncd")
    site.hosts(node1=site.at("node1", roles=["control", "worker"]), guest={"address": str(site.lab.address(120))})
    site.declare("volumes", "site", data={"kind": "nfs", "server": "node1"})
    write_from_the_guest(site, "first")
    assert in_guest(site, "stat --file-system --format=%T /sys/fs/cgroup; swapon --show") == "cgroup2fs\n"
    assert "br_netfilter" in in_guest(site, "lsmod")
    assert in_guest(site, "sysctl -n fs.inotify.max_user_instances") == "8192\n"
    assert "inotify" not in site.sudo("node1", "cat /etc/sysctl.d/90-trainyard.conf")

    def clock_agrees():
        before = time.time()
        return before - 1 < float(in_guest(site, "date +%s.%N")) < time.time() + 1

    eventually(clock_agrees, 180, pause=5)


def test_all_of_that_holds_after_a_reboot(site):
    boot = "cat /proc/sys/kernel/random/boot_id"
    before = in_guest(site, boot)
    in_guest(site, "systemctl reboot", check=False)
    eventually(lambda: in_guest(site, boot, check=False) not in ("", before), 600, pause=5)
    write_from_the_guest(site, "second")
    assert in_guest(site, "swapon --show") == ""
    assert "br_netfilter" in in_guest(site, "lsmod")
