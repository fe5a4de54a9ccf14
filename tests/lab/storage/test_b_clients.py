"""Ceph, and the kernel's own clients, which this machine may lack."""

from pathlib import Path

from tests.lab.guest import run_guest
from tests.lab.storage.store import HOSTS, OUTSIDER, VOLUMES, Store, checksums, shell
from tests.workspace import CHECKOUT
from trainyard.client.build.debian import DebianRoot

CLIENT = DebianRoot(
    "client-root", ("linux-image-cloud-amd64", "ceph-common", "iproute2", "kmod", "mount", "nfs-common")
)
GUEST = """#!/bin/bash
export PATH=/usr/sbin:/usr/bin
modprobe virtio_net
ip link set lo up; ip address add {address}/25 dev eth0; ip link set eth0 up
for command in {commands}; do $command & done
for name in nfs ceph; do
    timeout 120 sh -c "until grep -q /$name/mount /proc/mounts; do sleep 1; done"
    cd /mnt/trainyard/$name/mount && sha256sum sets/first/large && flock lock sh -c 'echo from the kernel > written'
done
sync; grep /mnt/trainyard /proc/mounts
echo o > /proc/sysrq-trigger; sleep 60
"""


def test_an_existing_ceph(store: Store) -> None:
    address = store.lab.host_address(OUTSIDER)
    if not store.sudo(OUTSIDER, "ls /root"):
        store.install(OUTSIDER, "ceph-mon", "ceph-osd", "ceph-mds")
        script = Path(__file__).with_name("one_host_ceph.sh").read_text()
        store.sudo(OUTSIDER, f"set -- {address}\n{script.rstrip()} > /root/key")
    store.volumes(ceph={"kind": "cephfs", "monitors": [address], "user": "team", "filesystem": "sets", "owner": 1234})
    store.set_secret("trainyard:volumes.ceph.key", key := store.sudo(OUTSIDER, "cat /root/key"))
    store.write_runs(writer=shell("echo $RANK > /data/from-$RANK", volumes={"ceph": "/data"}, nodes=2, spread=True))
    said = store.up()
    store.data("put", sample := store.sample(), "ceph:sets/first")
    assert store.sums("ceph:sets/first") == checksums(sample)
    assert store.sudo(HOSTS["right"], "cat /mnt/trainyard/ceph/files/from-*") == "0\n1\n"
    assert key not in said + store.sudo(HOSTS["left"], "journalctl; ps -ef") + store.run("pulumi", "stack", "export")


def test_a_closed_file_is_in_ceph_when_its_hosts_client_dies(store: Store) -> None:
    file = "/mnt/trainyard/ceph/mount/checkpoint"
    store.sudo(HOSTS["left"], f"echo weights > {file}; systemctl kill --signal=KILL trainyard-mount-ceph")
    assert store.sudo(HOSTS["right"], f"cat {file}") == "weights\n"  # it waits until Ceph gives the client up


def test_the_kernels_clients_take_what_the_hosts_are_told(store: Store, tmp_path: Path) -> None:
    """A guest with Debian's kernel runs the very commands of a host's services."""
    address = str(store.lab.address(120))
    store.volumes(nfs=VOLUMES["nfs"] | {"allow": [f"{address}/32"], "options": ["nconnect=2"]})
    store.up()
    store.data("put", sample := store.sample(), "nfs:sets/first")
    commands = store.sudo(
        HOSTS["left"], "cd /etc/systemd/system; sed -n 's/^ExecStart=//p' trainyard-mount-nfs.* trainyard-mount-ceph.*"
    )
    files = {
        "run-test": GUEST.format(address=address, commands=" ".join(map(repr, commands.splitlines()))),
        "usr/local/lib/trainyard/mount-volume": (CHECKOUT / "playbooks/roles/mounts/files/mount-volume").read_text(),
        "etc/trainyard/mount-ceph.secret": store.sudo(OUTSIDER, "cat /root/key"),
    }
    for path, text in files.items():
        (file := tmp_path / "upper" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o700)
    console = run_guest(CLIENT, tmp_path, "net.ifnames=0 init=/run-test", network=store.lab.switch_namespace)
    assert console.count(checksums(sample)["large"]) == 2, console[-3000:]
    mounts = {
        words[2]: set(words[3].split(","))
        for line in console.splitlines()
        if "/mount " in line and (words := line.split())
    }
    assert {"vers=4.2", "hard", "nosuid", "nodev", "nconnect=2"} <= mounts["nfs4"]
    assert {"name=team", "sync", "nosuid", "nodev"} <= mounts["ceph"]
    assert (
        store.sudo(HOSTS["right"], "cd /mnt/trainyard; cat nfs/files/written ceph/files/written")
        == "from the kernel\n" * 2
    )
