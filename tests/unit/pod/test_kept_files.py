"""What a run writes outlives its pods: on a shared volume, on HDFS, and with no volume."""

from pathlib import Path

import pytest

from trainyard.controller.store import files
from trainyard.pod.supervisor import lock
from trainyard.pod.volumes.written import merged, written_files

COUNTS = """mkdir -p outputs; n=$(cat outputs/count 2> /dev/null || echo 0); echo $((n + 1)) > outputs/count
echo "try $((n + 1)) $(cat "$TRAINYARD_OUTPUT/note" 2> /dev/null || :)"; echo noted > "$TRAINYARD_OUTPUT/note"
rm -f "old-$n"; touch "old-$((n + 1))"; ls old-* """
CODE = {"fit.py": "print(1)", "conf/a.json": "{}"}


@pytest.mark.parametrize("files", [CODE, None], ids=["code", "the image's folder"])
@pytest.mark.parametrize("volume", ["shared", "hdfs", None])
def test_the_next_try_finds_the_working_folder_and_the_output(pods, volume, files):
    run = pods(files, volume, command=COUNTS)
    assert [run.train()[0].log for _ in range(3)] == ["try 1 \nold-1\n", "try 2 noted\nold-2\n", "try 3 noted\nold-3\n"]
    if volume:
        assert sorted(written_files(run.kept)) == ["old-3", "outputs/count"]


@pytest.mark.parametrize("volume", ["shared", None])
def test_every_rank_finds_what_any_rank_wrote_in_the_last_try(pods, volume):
    run = pods(CODE, volume, command='[ -z "$AGAIN" ] || ls rng-*; touch rng-$RANK', nodes=2)
    run.train()
    assert [each.log for each in run.train(AGAIN="1")] == ["rng-0\nrng-1\n"] * 2


def test_pods_take_turns_at_what_writes_and_may_repeat_it(pods):
    alone = "import os, time; os.mkdir('busy'); time.sleep(0.3); os.rmdir('busy')"
    setup = "git init -q --bare $HOME/r; git clone -q $HOME/r copy 2> /dev/null; mkdir out; ln -s out last; python p.py"
    run = pods({"p.py": alone}, setup=setup, command=["ls"], nodes=3)
    assert [(each.status, each.log) for each in (*run.train(), *run.train())] == [(0, "copy\nlast\nout\np.py\n")] * 6
    assert pods(CODE, name="b", setup="mkdir no/parent", command=["ls"]).train()[0].status == 1


def test_a_lock_whose_holder_has_died_is_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "ABANDONED_SECONDS", 0.2)
    (tmp_path / "lock").mkdir()
    with lock.with_lock(tmp_path / "lock"):
        assert (tmp_path / "lock").is_dir()
    assert not (tmp_path / "lock").exists()


def test_with_no_volume_a_file_past_the_limit_is_named_and_the_rest_is_kept(pods, monkeypatch):
    monkeypatch.setattr(files, "MOST_STORED_BYTES", 1000)
    run = pods(CODE, None, command="head -c 2000 /dev/zero > model.pt; echo 1 > small")
    (ended,) = run.train()
    assert (ended.status, ended.ending["cause"]) == (0, "not-kept")
    assert "model.pt could not be kept: with no shared volume" in ended.ending["message"]
    assert [file.name for file in run.scene.context.store.folder.glob("files/*/1/*/*")] == ["small"]


def test_an_empty_output_folder_shows_the_working_folder_and_a_used_one_is_left_alone(pods):
    plain = pods(CODE, command="mkdir data; echo 1 > data/part", output="data")
    used = pods(CODE, name="b", command='echo 1 > log; echo 1 > "$TRAINYARD_OUTPUT/part"', output="data")
    outputs = [run.train() and run.volume / run.status["output"]["folder"] for run in (plain, used)]
    assert ((outputs[0] / "data/part").read_text(), [each.name for each in outputs[1].iterdir()]) == ("1\n", ["part"])


@pytest.mark.parametrize("source", ["a", "runs/a/1-20260101-000000"])
def test_resume_from_copies_both_folders_once_and_takes_the_new_code(pods, source):
    first = {"image": "a/b", "code": "code", "command": f"{COUNTS}; echo old > fit.py", "output": "data"}
    earlier = pods(CODE, **first)
    earlier.train()
    (earlier.volume / "runs/a/2-20260102-000000").mkdir()  # an attempt that wrote nothing
    run = pods(CODE, others={"a": first}, name="b", command=f"{COUNTS}; cat fit.py", output="data", resume_from=source)
    assert [run.train()[0].log.splitlines()[-3:] for _ in "12"] == [
        [f"try {n} noted", f"old-{n}", "print(1)"] for n in (2, 3)
    ]
    assert written_files(earlier.kept)["outputs/count"].read_text() == "1\n"


def test_nothing_to_resume_from_is_an_error_unless_it_is_the_run_itself(pods):
    assert "there is no output at runs/x" in pods(command="true", output="data", resume_from="x").train()[0].log
    assert pods(name="b", command="true", output="data", resume_from="b").train()[0].status == 0


def test_a_name_in_both_folders_loses_neither_file():
    assert merged({"a/x": 1}, {"b": 2}, ".") == {"a/x": 1, "b": 2}
    assert merged({"a/x": 1, "b": 3}, {"b": 2}, ".") == {"b": 2, "work/a/x": 1, "work/b": 3}
    assert merged({"a/x": 1, "ab": 3}, {}, "a") == {"a/x": 1}


def test_caches_environments_and_links_to_elsewhere_are_not_the_runs_files(tmp_path):
    for name in ("a/__pycache__/x.pyc", "env/pyvenv.cfg", "p.egg-info/PKG-INFO", "epoch-1.ckpt", "../outside"):
        (file := tmp_path / "copied" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    for name, target in {"last.ckpt": "epoch-1.ckpt", "data": "../outside", "broken": "nothing"}.items():
        Path(tmp_path, "copied", name).symlink_to(target)
    assert sorted(written_files(tmp_path)) == ["epoch-1.ckpt", "last.ckpt"]
