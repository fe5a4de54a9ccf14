"""`trainyard data`, and a volume's `source`."""

import hashlib
import os
import re
import shutil
import subprocess

import psutil

from tests.lab.storage.store import HOSTS, OUTSIDER, VOLUMES, Store, checksums, shell
from tests.workspace import CHECKOUT, UP, eventually
from trainyard.client.build.conda import CondaEnvironment
from trainyard.client.build.recipe import ensure_built
from trainyard.client.lab.host import LabHost
from trainyard.spec.platform.cluster import Sources

SECRET = "a-$ecret-key"


def test_a_killed_put_goes_on_where_it_was(store: Store) -> None:
    (store.root / "big").mkdir(exist_ok=True)
    (store.root / "big/file").write_bytes(os.urandom(300_000_000))
    sizes = "find /srv/local/big -type f -printf '%s\n' 2> /dev/null || true"
    with store.start("trainyard", "data", "put", "big", "local:big", "-s", "site") as process:
        eventually(lambda: int(store.sudo(HOSTS["left"], sizes) or 0) > 20_000_000)
        for each in [*psutil.Process(process.pid).children(), process]:
            each.kill()
    assert store.sums("local:big") == {}
    said = store.data("put", "big", "local:big")
    assert (found := re.search(r"Copied ([\d.]+) MB", said)), said
    assert float(found[1]) < 281
    assert store.sums("local:big") == checksums(store.root / "big")


def test_nothing_is_replaced_or_deleted_unasked(store: Store) -> None:
    def fails(*words: str) -> str:
        return store.fails("trainyard", "data", *words, "-s", "site")

    store.write("big/file", "another")
    assert "has file, with other contents. --overwrite" in fails("put", "big", "local:big")
    assert "has file, with other contents. --overwrite" in fails("get", "local:big", "big")
    assert "Aborted" in fails("rm", "local:big")
    assert "Did you mean `local`?" in fails("ls", "locale:big")
    assert store.data("ls", "local:big").split() == ["300000000", "file"]
    store.data("put", "big", "local:big", "--overwrite")
    assert store.data("ls", "local:big").split() == ["7", "file"]
    store.data("rm", "local:big", "--yes")
    assert "The volume has no big." in fails("ls", "local:big")


def serve(store: Store) -> tuple[str, str]:
    """The sample as a tar file and a repository at port 8000, and as objects at 8001. Returns the two checksums."""
    shutil.rmtree(served := LabHost(store.lab, OUTSIDER).folder / "disk/served", ignore_errors=True)
    shutil.copytree(sample := store.sample(), served / "bucket/set")
    rclone = ensure_built(
        CondaEnvironment("storage-packages", CHECKOUT / "tests/lab/images/storage/conda.lock"), Sources(), print
    )
    shutil.copy(rclone / "env/bin/rclone", served)
    script = f"""tar -czf set.tar.gz -C '{sample}' .; git init -q --bare set.git
        export GIT_DIR=$PWD/set.git GIT_WORK_TREE='{sample}'
        git add -A; git -c user.name=test -c user.email=test@example.org commit -qm first
        git update-server-info; git rev-parse HEAD"""
    commit = subprocess.check_output(["sh", "-ec", script], cwd=served, text=True, timeout=120).strip()
    run = "systemd-run --collect --working-directory=/srv/disk/served"
    store.sudo(OUTSIDER, f"systemctl stop web s3 || true; {run} --unit=web python3 -m http.server 8000")
    store.sudo(
        OUTSIDER,
        f"{run} --unit=s3 env ./rclone serve s3 . --addr :8001 --auth-key 'team,{SECRET.replace('$', '$$')}'",
    )
    return hashlib.sha256((served / "set.tar.gz").read_bytes()).hexdigest(), commit


def test_a_source_fills_its_volume_once_and_before_any_run(store: Store) -> None:
    (archive, commit), sent = serve(store), checksums(store.root / "sample")
    outside = f"http://{store.lab.host_address(OUTSIDER)}"
    listing = "".join(f"{digest}  {name}\n" for name, digest in sorted(sent.items()))
    keys = {"AWS_ENDPOINT_URL": f"{outside}:8001", "AWS_ACCESS_KEY_ID": "team"}
    sources = {
        "hdfs": {"url": f"{outside}:8000/set.tar.gz", "checksum": archive},
        "nfs": {"git": f"{outside}:8000/set.git", "checksum": commit},
        "moose": {"url": "s3://bucket/set/", "checksum": hashlib.sha256(listing.encode()).hexdigest(), "env": keys},
    }
    store.volumes(local=VOLUMES["local"] | {"source": sources["hdfs"] | {"checksum": "a" * 64}})
    before = store.sums("local:")
    assert f"What came has the checksum {archive}, and not the declared one." in store.fails(*UP)
    assert store.sums("local:") == before
    store.volumes(
        local=VOLUMES["local"],
        **{name: VOLUMES[name] | {"source": each | {"folder": "fetched"}} for name, each in sources.items()},
    )
    store.set_secret("trainyard:volumes.moose.source.env.AWS_SECRET_ACCESS_KEY", SECRET)
    store.write_runs(
        first=shell(
            "cat /hdfs/fetched/large /nfs/fetched/large /moose/fetched/large | wc -c",
            volumes={name: f"/{name}" for name in sources},
        )
    )
    said = store.up()
    assert store.logs("first") == "[0] 60000000\n"
    assert [store.sums(f"{name}:fetched") for name in sources] == [sent] * 3
    assert SECRET not in said + store.run("pulumi", "stack", "export")
    store.sudo(OUTSIDER, "systemctl stop web s3")
    store.data("rm", "nfs:fetched/large", "--yes")
    store.volumes(
        nfs=VOLUMES["nfs"] | {"source": sources["nfs"] | {"folder": "fetched", "git": f"{outside}:8000/moved.git"}}
    )
    store.up()
    assert "large" not in store.sums("nfs:fetched")
