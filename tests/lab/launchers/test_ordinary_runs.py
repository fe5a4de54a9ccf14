"""Shell commands with no option set: what they write, what they report, and when they have succeeded."""

import json

import yaml

from tests.lab.launchers.conftest import names_below
from tests.workspace import UP, eventually

BATCH = {"framework": "batch", "image": "debian", "wait": "finished"}
SECOND_TRY = """mkdir -p outputs
if [ ! -e outputs/half ]; then echo 1 > outputs/half; echo trainyard-result accuracy=0.11; exit 1; fi
echo 2 > outputs/model; echo 3 > "$TRAINYARD_OUTPUT/note"; echo trainyard-result second=1"""
IMAGES = {
    "homely": "ARG BASE\nFROM ${BASE}\nRUN install -d -o 1234 /w && echo old > /w/baked\nWORKDIR /w\nUSER 1234\n",
    "bare": "ARG BASE\nFROM ${BASE} AS debian\nFROM scratch\nCOPY --from=debian /usr/bin/catatonit /\n",
}


def assert_kept_across_tries(me, **more):
    me.write("small/note", "shipped")
    me.write("images/homely/Containerfile", IMAGES["homely"])
    runs = {"coded": {"code": "small"}, "rooted": {}, "homely": {"image": "homely"}}
    me.only(**{name: BATCH | {"command": SECOND_TRY, "retries": 1} | run for name, run in runs.items()}, **more)
    me.attempt(*UP)
    for name in runs:
        assert me.reaches(name, "Succeeded")["results"] == {"second": 1}
        assert names_below(me.fetched(name)) == ["note", "outputs/half", "outputs/model"]
    assert names_below(me.fetched("coded", "outputs/model")) == ["outputs/model"]


def test_the_working_folder_is_kept_on_the_shared_volume(me):
    assert_kept_across_tries(me)
    me.run("trainyard", "rerun", "coded")
    me.reaches("coded", "Succeeded")
    me.run("trainyard", "get", "coded", "--attempt", "1", "--overwrite")
    assert (me.root / "coded-1/outputs/model").read_text() == "2\n"


def test_an_image_needs_no_shell_and_no_c_library(me):
    me.write("images/bare/Containerfile", IMAGES["bare"])
    me.train("bare", {"image": "bare", "command": ["/catatonit", "-V"], "nodes": 2, "env": {"LD_PRELOAD": "/none.so"}})
    assert me.logs("bare").count("version") == 2


def test_a_chain_sees_the_working_folder_and_says_when_it_rests_on_old_input(me):
    me.write("small/note", "shipped")
    prepare = BATCH | {"code": "small", "command": "mkdir data; date +%N > data/version", "output": "data"}
    fit = BATCH | {"command": 'echo "trainyard-result on=v$(cat "$D/data/version")"', "output": "data"}
    me.only(prep=prepare, fit=fit | {"inputs": {"D": "prep"}}, last=BATCH | {"command": "true", "after": ["fit"]})
    me.up()
    assert (
        me.status()["runs"]["fit"]["results"]["on"] == f"v{(me.fetched('prep') / 'data/version').read_text().strip()}"
    )
    assert "rest on old input, until you rerun them too: fit, last" in me.run("trainyard", "rerun", "prep")
    me.reaches("prep", "Succeeded")
    assert ("old input" in me.run("trainyard", "status"), me.why("last")["cause"]) == (True, "old-input")


def test_a_worker_that_starts_late_and_ends_late_decides_the_run(me):
    slow = {
        "spec": {"initContainers": [{"name": "slow", "image": "registry.trainyard.internal/trainyard/debian:helper"}]}
    }
    slow["spec"]["initContainers"][0]["command"] = ["sleep", "15"]
    command = '[ $RANK = 0 ] || sleep 15; echo "trainyard-result rank$RANK=1"'
    run = {"image": "debian", "nodes": 2, "command": command, "roles": {"worker": {"pod": slow}}}
    assert me.train("late", run)["results"] == {"rank0": 1, "rank1": 1}


def test_a_progress_bar_is_activity_and_hides_no_result(me):
    command = 'for n in $(seq 50); do printf "\\r$n/50" >&2; sleep 1; done; echo trainyard-result done=1 >&2'
    run = me.train("bar", BATCH | {"command": command, "stall": "20s"})
    assert (run.get("retry"), run["results"], "/50" in me.logs("bar")) == (None, {"done": 1}, True)


def test_pulumi_may_rewrite_the_file_and_the_preview_lists_what_stays_at_home(me):
    me.write("small/.env", "TOKEN=not-a-real-one")
    me.only()
    entry = "{rate: {image: debian, code: small, command: [sh, -c, 'ls -A; echo $0', 3e-4, True], wait: finished}}"
    me.stack_file().write_text(me.stack_file().read_text().replace("trainyard:runs: {}", f"trainyard:runs: {entry}"))
    assert "as private: .env" in me.run("pulumi", "preview")
    me.up()
    assert me.logs("rate") == "[0] note\n[0] 0.0003\n"
    me.run("pulumi", "config", "set", "other:key", "value")
    assert "3e-4" not in me.stack_file().read_text()
    assert me.planned()["Run", "rate"] == "same"
    me.run("pulumi", "config", "rm", "other:key")


def test_with_no_volume_files_are_kept_up_to_a_limit(me):
    volumes = yaml.safe_load(me.stack_file().read_text())["config"]["trainyard:volumes"]
    me.only()
    me.declare("volumes", data=None)
    me.up()
    try:
        assert_kept_across_tries(
            me, large=BATCH | {"command": "truncate -s 1100M model.pt; echo 1 > log", "wait": "submitted"}
        )
        me.reaches("large", "Failed")
        assert (me.why("large")["cause"], names_below(me.fetched("large"))) == ("not-kept", ["log"])
        assert "model.pt could not be kept" in json.dumps(me.status())
        ranks = {"framework": "mpi", "image": "mpi", "nodes": 2, "launch": "per-gpu", "command": "touch part-$RANK"}
        me.train("ranks", ranks)
        assert names_below(me.fetched("ranks")) == ["part-0", "part-1"]
    finally:
        me.only()
        me.declare("volumes", **volumes)
        eventually(lambda: me.attempt(*UP)[0] == 0, 300)
