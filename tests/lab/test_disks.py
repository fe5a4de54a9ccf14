"""Each kind of volume fills the disk that the kubelet uses, while another run trains there."""

import pytest

from tests.lab.metal import QUICK
from tests.workspace import UP, eventually

SIZE = 6 * 2**30
MOOSE = "/mnt/trainyard/moose/files"
VOLUMES = {
    "nfs": {"kind": "nfs", "server": "box"},
    "moose": {"kind": "moosefs", "master": "box"},
    "hdfs": {"kind": "hdfs", "namenode": "box"},
    "local": {"kind": "hostpath", "hosts": ["box"], "path": "/srv/small/local"},
}
STEADY = {"framework": "batch", "image": "debian", "command": "while sleep 1; do date > /tmp/now; done", "grace": "1s"}
# The disk is small, and so is its reserve. This writes as slowly in proportion.
FILL = "mkdir /data/junk; for n in $(seq 99); do noise | dd of=/data/junk/$n bs=1M status=none; done"
FILL = f"noise() {{ for _ in 1 2 3 4; do head -c 8M /dev/urandom; sleep 0.1; done; }}; {FILL}"


def free(site, folder="/srv/small"):
    return int(site.sudo("m1", f"df --block-size=1 --output=avail {folder}").split()[1])


@pytest.fixture(scope="module")
def steady(site):
    site.deliver(m1={})
    site.sudo("m1", f"mkdir -p /srv/small; mountpoint -q /srv/small || mount -t tmpfs -o size={SIZE} small /srv/small")
    site.hosts(box=site.at("m1", roles=["control", "worker"], data_root="/srv/small"))
    site.declare("volumes", "site", **VOLUMES)
    site.write_runs(steady=STEADY)
    site.up()
    site.sudo("m1", "rm -f /srv/small/other")
    site.sudo("m1", f"fallocate -l {free(site) - SIZE // 10 - 700 * 2**20} /srv/small/other")
    return site.runs("site")["steady"]


def fill(site, steady, name):
    before = free(site)
    site.write_runs(filler=QUICK | {"command": FILL, "volumes": {name: "/data"}})
    site.fails(*UP)
    assert ((run := site.runs("site")["filler"])["state"], run["cause"]) == ("Failed", "full"), run
    assert SIZE // 20 < free(site) < before - 100 * 2**20
    assert site.runs("site")["steady"] == steady
    assert "Evict" not in site.run("kubectl", "get", "events", "--all-namespaces")
    site.run("trainyard", "data", "rm", f"{name}:junk", "--yes", "-s", "site")


@pytest.mark.parametrize("name", ["nfs", "hdfs", "local"])
def test_only_the_run_that_fills_it_fails_and_room_can_be_made(site, steady, name):
    before = free(site)
    fill(site, steady, name)
    eventually(lambda: free(site) > before - 60 * 2**20, 240, 2)
    eventually(lambda: free(site, MOOSE) > 200 * 2**20, 120, 2)  # runs keep their files there
    again = f"until head -c 8M /dev/zero | dd of=/data/{name} status=none; do sleep 2; done"
    site.write_runs(filler=QUICK | {"command": again, "volumes": {name: "/data"}})
    site.up()


def test_moosefs_stops_short_of_the_reserve_and_keeps_no_trash(site, steady):
    """It is the last, since a mount holds on to the files that it has had open for ten minutes."""
    fill(site, steady, "moose")
    assert site.sudo("m1", f"mfsgettrashtime {MOOSE}") == f"{MOOSE}: 0\n"
