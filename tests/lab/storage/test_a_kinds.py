"""Each kind of volume, as runs and `trainyard data` see it."""

import json

import pytest

from tests.lab.metal import on
from tests.lab.storage.store import HOSTS, OUTSIDER, VOLUMES, Store, checksums, shell
from tests.workspace import UP

USUAL = (
    "set -e; cd /data; rm -rf own; mkdir -p own/a; cd own; echo one > a/file; echo two >> a/file; mv a b; "
    "cp -p b/file copy; "
    "printf T | dd of=copy bs=1 seek=4 conv=notrunc status=none; "
    "echo new > b/new; mv b/new b/file; truncate -s 7 copy; "
    "! rmdir b 2> /dev/null; echo has $(cat copy) $(cat b/file) $(ls -A . b)"
)
AS_USER = {"spec": {"securityContext": {"runAsUser": 1234, "runAsGroup": 1234}}}


@pytest.mark.parametrize("volume", VOLUMES)
def test_files_go_there_and_come_back(store: Store, volume: str) -> None:
    sent = checksums(store.sample())
    store.data("put", "sample", f"{volume}:sets/first")
    assert "12 files, each checked by SHA-256." in store.data("get", f"{volume}:sets/first", f"back-{volume}")
    assert checksums(store.root / f"back-{volume}") == sent


def test_a_user_who_is_not_root_does_the_usual_things(store: Store) -> None:
    store.write_runs(**{name: shell(USUAL, volumes={name: "/data"}, pod=AS_USER) for name in VOLUMES})
    store.up()
    for name in VOLUMES:
        assert "has one Two new .: b copy b: file" in store.logs(name)
    assert [pod["node"] for pod in store.runs("site")["local"]["pods"]] == ["left"]
    assert (
        json.loads(store.run("pulumi", "stack", "output", "volumes", "--json"))["local"]
        == "hostpath, /srv/local on left"
    )


def test_two_nodes_train_from_nfs_and_from_hdfs(store: Store) -> None:
    store.start_over()
    store.write("points/all.txt", "".join(f"{n / 1000} {3 * n / 1000}\n" for n in range(1000)))
    training = {"image": "pytorch", "code": "code", "command": ["python", "fit_line.py"], "nodes": 2, "spread": True}
    for name, processes in (("nfs", 2), ("hdfs", 1)):
        store.data("put", "points", f"{name}:points")
        shard = {"volume": name, "folder": "points", "by": "lines"}
        store.write_runs(
            **{f"on-{name}": training | {"shard": shard, "output": name, "processes": processes, "wait": "finished"}}
        )
    store.up()
    for run in store.runs("site").values():
        assert run["results"] == {"slope": 3, "points": 1000, "sum": 499.5}
        assert list(store.sums(f"{run['output']['volume']}:{run['output']['folder']}")) == ["slope.pt"]


def test_a_stack_of_runs_gets_hdfs_by_name_with_its_url_and_configuration(store: Store) -> None:
    store.start_over()
    read = (
        "import fsspec, os;"
        "size = len(fsspec.open(os.environ['TRAINYARD_URL_HDFS'] + '/sets/first/large').open().read());"
        "print('read', size, open(os.environ['HADOOP_CONF_DIR'] + '/core-site.xml').read().count(':8020'))"
    )
    store.data("put", store.sample(), "hdfs:sets/first")
    store.declare("cluster", "mine", kubeconfig=str(store.root / ".trainyard/clusters/site/kubeconfig"))
    reader = shell("", image="mpi", requirements=["fsspec==2025.9.0", "requests==2.32.5"], volumes={"hdfs": "/data"})
    store.declare("runs", "mine", reader=reader | {"command": ["python", "-c", read]})
    store.run("pulumi", "stack", "init", "--no-select", "mine")
    store.run(*UP, "-s", "mine")
    assert "read 20000000 1" in store.run("trainyard", "logs", "reader", "-s", "mine")
    assert "first/" in store.run("trainyard", "data", "ls", "hdfs:sets", "-s", "mine")
    store.run("pulumi", "destroy", "--yes", "--remove", "-s", "mine")
    store.run("pulumi", "stack", "select", "site")


def test_read_only_folders_and_an_owner(store: Store) -> None:
    store.start_over()
    store.sudo(HOSTS["right"], "install -d -m 700 /srv/closed")
    store.volumes(closed={"kind": "hostpath", "hosts": ["right"], "path": "/srv/closed", "owner": 1234})
    mounts = {
        "moose": {"path": "/in", "folder": "sets/first/few", "read_only": True},
        "closed": {"path": "/out", "folder": "a b/c"},
    }
    look = "echo sees $(ls /in); ! touch /in/new && echo mine > /out/file"
    typo = {"moose": {"path": "/in", "folder": "sets/frist", "read_only": True}}
    store.write_runs(look=shell(look, volumes=mounts, pod=AS_USER), typo=shell("true", volumes=typo))
    assert "Did not succeed: typo." in store.fails(*UP)
    store.await_runs()
    assert ("sees 0 1 2 3 4 5 6 7 8" in (said := store.logs("look")), "Read-only file system" in said) == (True, True)
    assert ((why := store.why("typo"))["cause"], "the volume moose has no folder sets/frist." in why["message"]) == (
        "volume",
        True,
    )
    store.data("put", "sample/empty", "closed:")
    assert store.sudo(HOSTS["right"], "cd /srv/closed; stat -c %u . empty 'a b/c/file'").split() == ["1234"] * 3


def test_existing_servers_and_a_shared_file_system(store: Store) -> None:
    """The stack's own servers stand in, named by their address."""
    store.start_over()
    head, sent = store.lab.host_address(HOSTS["head"]), checksums(store.sample())
    existing = {
        "old-nfs": {"kind": "nfs", "server": head, "path": "/srv/nfs/sets"},
        "old-moose": {"kind": "moosefs", "master": head, "path": "/files/sets"},
        "old-hdfs": {"kind": "hdfs", "namenode": head, "path": "/sets"},
        "lustre": {"kind": "hostpath", "shared": True, "path": "/mnt/trainyard/moose/files/sets"},
    }
    store.volumes(**existing | {"lustre": existing["lustre"] | {"path": "/srv"}})
    store.set_secret("trainyard:volumes.old-moose.password", "wrong, and $trange")
    assert "The volume old-moose cannot be mounted." in (said := store.fails(*UP))
    assert ("Incorrect password" in said, "$trange" in said) == (True, False)
    password = store.sudo(HOSTS["head"], "cat /etc/trainyard/secrets/moosefs-moose")
    store.set_secret("trainyard:volumes.old-moose.password", password)
    assert "The volume lustre is `shared`, but no shared file system has /srv here." in store.fails(*UP)
    store.volumes(lustre=existing["lustre"])
    said = store.up()
    assert [store.sums(f"{name}:first") for name in existing] == [sent] * len(existing)
    on_host = store.sudo(HOSTS["left"], "journalctl; ps -ef")
    assert password not in said + on_host + store.run("pulumi", "stack", "export")


def test_a_claim_of_somebody_elses(store: Store) -> None:
    store.start_over()
    spec = {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "storageClassName": "theirs"}
    spec["hostPath"] = {"path": "/mnt/trainyard/moose/files/sets"}
    store.write(
        "theirs.json",
        json.dumps({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "theirs"}, "spec": spec}),
    )
    store.run("kubectl", "apply", "-f", "theirs.json")
    store.volumes(cloud={"kind": "claim", "size": "1Gi", "storage_class": "theirs"})
    store.write_runs(near=shell("cat /data/first/few/* | wc -c", volumes={"cloud": "/data"}, pod=on("right")))
    store.up()
    assert store.logs("near") == f"[0] {999 * 36}\n"
    assert "12 were there already" in store.data("put", store.sample(), "cloud:first")


def test_only_the_clusters_hosts_reach_the_storage_ports(store: Store) -> None:
    def open_ports(machine: str) -> set[int]:
        places = {"head": [111, 2049, 20048, 9419, 9420, 9421, 8020, 9870], "left": [9422, 9864, 9866, 9867]}
        tries = (
            f"! timeout 5 bash -c ': < /dev/tcp/{store.lab.host_address(HOSTS[host])}/{port}' || echo {port}"
            for host, ports in places.items()
            for port in ports
        )
        return set(map(int, store.sudo(machine, "; ".join(tries)).split()))

    assert (len(open_ports(HOSTS["right"])), open_ports(OUTSIDER)) == (12, set())
    store.start_over()
    store.volumes(nfs=VOLUMES["nfs"] | {"allow": [f"{store.lab.host_address(OUTSIDER)}/32"]})
    store.up()
    assert open_ports(OUTSIDER) == {111, 2049, 20048}
