"""Servers that die, mounts that go, and volumes that fill."""

import re

from tests.lab.metal import on
from tests.lab.storage.store import HOSTS, SERVED, Store, shell
from tests.workspace import UP, eventually
from trainyard.common.diagnose.volumes import volume_trouble

# Each round writes a file, and reads the one before. `stop` on the volume ends it.
BUSY = """set -e; cd /data; rm -rf busy stop; mkdir busy; n=0
until [ -e stop ]; do
    n=$((n + 1)); head -c 3000000 /dev/urandom > /tmp/file; cp /tmp/file busy/$n
    echo "wrote $n $(sha256sum < /tmp/file)"
    [ $n = 1 ] || cmp /tmp/last busy/$((n - 1)); mv /tmp/file /tmp/last; sleep 0.5
done"""


def written(store: Store, run: str) -> dict[str, str]:
    return dict(re.findall(r"wrote (\d+) (\w{64})", store.logs(run)))


def go_on(store: Store) -> None:
    before = {name: len(written(store, name)) for name in SERVED}
    eventually(lambda: all(len(written(store, name)) > count + 2 for name, count in before.items()), 400)


def test_runs_outlive_a_data_server_and_a_restart_of_the_masters(store: Store) -> None:
    store.write_runs(**{name: shell(BUSY, volumes={name: "/data"}, pod=on("left"), wait="started") for name in SERVED})
    store.up()
    go_on(store)
    store.cut_power(HOSTS["right"])
    go_on(store)
    store.switch_on()
    store.sudo(
        HOSTS["head"],
        "systemctl kill --signal=KILL trainyard-nfs trainyard-moosefs-master-moose trainyard-hdfs-namenode-hdfs",
    )
    go_on(store)
    store.sudo(HOSTS["left"], f"cd /mnt/trainyard; touch {' '.join(f'{name}/files/stop' for name in SERVED)}")
    eventually(lambda: {run["state"] for run in store.runs("site").values()} == {"Succeeded"})
    for name in SERVED:
        assert store.sums(f"{name}:busy") == written(store, name)
    eventually(lambda: store.ready() == sorted(HOSTS))
    assert store.sudo(HOSTS["right"], "ls -d /mnt/trainyard/*/files/busy").count("busy") >= len(SERVED)


def test_a_missing_mount_stops_the_pod_and_shows_no_empty_folder(store: Store) -> None:
    store.start_over()
    units = "trainyard-mount-nfs trainyard-moosefs-mount-moose"
    store.sudo(HOSTS["right"], f"systemctl stop {units}")
    store.write_runs(
        **{name: shell("ls /data/busy/1", volumes={name: "/data"}, pod=on("right")) for name in ("nfs", "moose")}
    )
    assert "Did not succeed: " in store.fails(*UP)
    for name in ("nfs", "moose"):
        eventually(lambda name=name: f"volume {name} is not mounted on right." in store.why(name)["message"])
        assert "started" not in store.runs("site")[name]
    store.sudo(HOSTS["right"], f"systemctl start {units}")
    eventually(lambda: {run["state"] for run in store.runs("site").values()} == {"Succeeded"}, 240)


def test_a_stale_mount_is_named_and_made_anew(store: Store) -> None:
    store.start_over()
    looking = shell(
        "while ls /data/busy > /dev/null; do sleep 1; done; false", volumes={"hdfs": "/data"}, pod=on("right")
    )
    store.write_runs(cut=looking | {"wait": "started"}, hung=looking | {"wait": "started", "volumes": {"nfs": "/data"}})
    store.up()
    store.sudo(HOSTS["right"], "systemctl kill --signal=KILL trainyard-mount-hdfs")
    store.sudo(HOSTS["head"], "systemctl kill --signal=STOP trainyard-nfs")
    try:
        eventually(lambda: "the volume nfs does not answer on right" in store.why("hung")["message"])
    finally:
        store.sudo(HOSTS["head"], "systemctl kill --signal=CONT trainyard-nfs")
    eventually(lambda: store.why("hung")["cause"] is None)
    cut = eventually(lambda: (now := store.kubectl("get", "run", "cut")["status"])["state"] == "Running" and now)
    assert ("volume hdfs has a stale mount on right." in cut["lastFailure"], cut["retry"]) == (True, 0)
    store.sudo(HOSTS["right"], "ls /mnt/trainyard/hdfs/files/busy/1")


def test_a_full_volume_is_named(store: Store) -> None:
    store.start_over()
    store.sudo(HOSTS["right"], "mkdir -p /srv/small; mount -t tmpfs -o size=8m small /srv/small")
    store.volumes(small={"kind": "hostpath", "hosts": ["right"], "path": "/srv/small"})
    store.up()
    # `cat` names no path, and the run also writes to the volume with its working folder. So the host must tell first.
    store.sudo(HOSTS["right"], "fallocate --length 8M /srv/small/earlier")
    eventually(lambda: volume_trouble(store.nodes()["right"]) == {"small": "full"})
    store.write_runs(filler=shell("cat /dev/zero > /small/file", volumes={"small": "/small"}))
    store.fails(*UP)
    assert ((why := store.why("filler"))["cause"], "the volume small" in why["message"]) == ("full", True)
