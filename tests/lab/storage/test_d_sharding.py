"""`shard`, in real pods. The unit tests hold the splitting itself to its properties."""

import re
from typing import Any

from tests.lab.metal import on
from tests.lab.storage.store import HOSTS, VOLUMES, Store, shell
from tests.workspace import UP

SHOW = 'echo has $(xargs cat < "$TRAINYARD_SHARD_LIST")'
COPIES = "/var/lib/trainyard/volumes/.copies/trainyard/files"


def parts(store: Store, run: str) -> list[list[str]]:
    return sorted(found.split() for found in re.findall(r"has ([\w ]+)\n", store.logs(run)))


def sharded(folder: str, command: str = SHOW, nodes: int = 2, **shard: Any) -> dict[str, Any]:
    return shell(command, nodes=nodes, shard={"volume": "moose", "folder": f"shards/{folder}"} | shard)


def test_each_rank_sees_its_own_part(store: Store) -> None:
    for number in range(8):
        store.write(f"shards/files/{number}.txt", f"r{number}\n")
    for number, text in enumerate(["a b c d e", "f"]):
        store.write(f"shards/split/part-{number}/data", f"{text}\n")
    store.data("put", "shards", "moose:shards")
    mpi = {"framework": "mpi", "image": "mpi", "launch": "per-gpu", "processes": 2}
    store.write_runs(ranks=sharded("files") | mpi, split=sharded("split"), few=sharded("files", pattern="0.*"))
    assert "Did not succeed: few." in store.fails(*UP)
    store.await_runs()
    assert parts(store, "ranks") == [["r0", "r4"], ["r1", "r5"], ["r2", "r6"], ["r3", "r7"]]
    assert parts(store, "split") == [["a", "b", "c", "d", "e"], ["f"]]
    assert (
        "moose:shards/files cannot be sharded: it has fewer files than ranks: 1 for 2." in store.why("few")["message"]
    )


def test_pods_that_see_different_data_do_not_train(store: Store) -> None:
    store.start_over()
    store.volumes(local=VOLUMES["local"] | {"hosts": ["left", "right"]})
    store.up()
    assert "Name one with --host." in store.fails("trainyard", "data", "ls", "local:", "-s", "site")
    store.data("put", "shards/files", "local:shards/files", "--host", "left")
    store.data("put", "shards/split", "local:shards/files", "--host", "right")
    store.write_runs(apart=sharded("files", "sleep 600", volume="local", by="files") | {"spread": True})
    assert "saw different files under `shard`" in store.fails(*UP)


def test_a_copy_is_used_again_and_gives_way_only_when_no_pod_has_it(store: Store) -> None:
    def copying(folder: str, then: str = "true", **settings: Any) -> dict[str, Any]:
        where = (
            f'{then}; cat "$TRAINYARD_SHARD"/* > /dev/null && echo has $(readlink "$TRAINYARD_SHARD"/* | cut -d/ -f3)'
        )
        return sharded(folder, where, nodes=1, local_copy=True, copy_limit="3.5Mi") | {"pod": on("right")} | settings

    def kept() -> list[str]:
        return store.sudo(HOSTS["right"], f"cd {COPIES}; stat -c %n.%i *").split()

    store.start_over()
    # Copies leave a sixth of their disk free, which this machine's may not have.
    store.sudo(HOSTS["right"], f"mount --mkdir -t tmpfs -o size=64M,mode=755 copies {COPIES.rpartition('/files')[0]}")
    for name in ("one/a", "one/b", "two/a", "two/b"):
        store.write(f"shards/{name}", name[:2] * 2**19)
    store.data("put", "shards", "moose:shards")
    store.write_runs(first=copying("one"))
    store.up()
    assert (parts(store, "first"), len(before := kept())) == ([["copies", "copies"]], 2)
    store.write_runs(holder=copying("one", "sleep 3000", wait="started"))
    store.up()
    assert kept() == before
    store.write_runs(crowded=copying("two"))
    store.up()
    assert (parts(store, "crowded"), set(before) < set(kept())) == ([["copies", "volume"]], True)
    store.write_runs(holder=None, later=copying("two"))
    store.up()
    assert (parts(store, "later"), len(kept())) == ([["copies", "copies"]], 3)
