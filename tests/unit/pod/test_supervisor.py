"""Commands as people write them, run by the real supervisor and a real shell."""

import json
import signal
import subprocess

import pytest

from tests.workspace import eventually
from trainyard.pod.supervisor import relay

SAVES_SLOWLY = """import signal, subprocess, sys, time
loader = subprocess.Popen(["sleep", "60"])
def save(*_):
    time.sleep(0.5)
    print("saved, with its loader", "alive" if loader.poll() is None else "dead")
    loader.kill()
    sys.exit()
signal.signal(signal.SIGTERM, save)
print("ready")
time.sleep(60)
"""
SHOW = "import json, os, sys; print('given', json.dumps([sys.argv[1:], os.environ.get('V'), os.environ['PATH']]))"


def batch(pods, files=None, **run):
    return pods(files, framework="batch", **run).train()[0]


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'exit 3' 2>&1 | tee log",
        "sh -c 'exit 3'\necho went on",
        "cd . && sh -c 'exit 3' && echo went on\necho went on",
        "sh -c 'exit 3' && cd . 2>&1 | tee log\necho went on",
        "for n in 1 2; do sh -c 'exit 3' && true; done; echo went on",
        "sh -c 'exit 3' & sleep 0.2 &\nwait\necho went on",
        ["sh", "-c", "sh -c 'exit 3' | cat; echo went on"],
        ["bash", "-c", "sh -c 'exit 3' | cat; echo went on"],
    ],
)
def test_a_failure_in_a_pipe_or_on_an_earlier_line_fails_the_run(pods, command):
    ended = batch(pods, command=command)
    assert (ended.status, "went on" in ended.log) == (3, False), ended.log


@pytest.mark.parametrize(
    "line",
    [
        "[ -e nothing ] && exit 4",
        "test -e nothing && cd . && exit 4",
        "false || true",
        "yes | head -1",
        "env | grep NO_SUCH_NAME",
        "latest=$(ls nothing 2> /dev/null | tail -1)",
        "if false && true; then exit 4; fi",
        "source /dev/null; [[ a == a ]]",
        "false; status=$?; [ $status = 1 ] || exit 4",
        "sleep 5 & kill $!; wait",
        "cat << END | grep -q a && true\na\nEND",
    ],
)
def test_what_only_looks_like_a_failure_is_none(pods, line):
    ended = batch(pods, command=f"{line}\necho went on")
    assert (ended.status, "went on" in ended.log) == (0, True), ended.log


@pytest.mark.parametrize(
    ("setup", "printed"), [("export A=1 # note", "1 it's\n"), ("false && true", ""), ("false\ntrue", "")]
)
def test_setup_shares_its_shell_and_stops_at_a_failure(pods, setup, printed):
    ended = batch(pods, setup=setup, command=["sh", "-c", 'echo "$A $1"', "-", "it's"])
    assert (ended.log, ended.status == 0) == (printed, bool(printed))


def test_variables_in_a_list_and_in_env_are_filled_in_once(pods):
    words = ["$TRAINYARD_OUTPUT/x y", "${V}", "$$V", "${data.dir}", "${seed}", "$(V)", "it's", "", "$low"]
    env = {"PATH": "/opt/x:$PATH", "V": "$W-$NONE_BUT_$$W:$V", "W": "$$HOME", "NONE_BUT_": "", "low": "a b"}
    run = pods({"show.py": SHOW}, framework="batch", command=["python", "show.py", *words], env=env)
    (given,) = run.train()[0].lines("given")
    arguments, value, path = json.loads(given)
    assert arguments[0].endswith("/kept/output/x y")
    assert (arguments[1:], value) == ([value, "$V", "${data.dir}", "${seed}", "$(V)", "it's", "", "a b"], "$HOME-$W")
    assert path.startswith("/opt/x:/")


def test_a_secret_stays_text(pods):
    env = {"TOKEN": {"secure": "x"}, "V": "Bearer $TOKEN"}
    run = pods({"show.py": SHOW}, framework="batch", command=["python", "show.py"], env=env)
    assert '"Bearer $HOME ${PATH} $$"' in run.train(TOKEN="$HOME ${PATH} $$")[0].log


@pytest.mark.parametrize("run", [{"command": ["echo", "$UNSET"]}, {"command": ["true"], "env": {"A": "$UNSET"}}])
def test_a_variable_that_is_not_set_stops_the_pod_and_names_the_fix(pods, run):
    ended = batch(pods, **run)
    assert ended.status != 0
    assert "UNSET" in ended.log
    assert "double its dollar sign" in ended.log or "$$UNSET" in ended.log


def test_a_program_that_is_missing_is_a_matter_of_settings(pods):
    assert batch(pods, command=["no-such-program"]).ending == {
        "cause": "settings",
        "message": "its command could not start: no-such-program: No such file or directory.",
    }


@pytest.mark.parametrize(
    "command",
    [["python", "save.py"], "python save.py 2>&1 | tee log\necho never", ["./go.sh"], "setsid python save.py & wait"],
)
def test_sigterm_reaches_the_training_and_not_its_helpers_and_it_is_waited_for(pods, command):
    run = pods({"save.py": SAVES_SLOWLY, "go.sh": "#!/bin/sh\npython save.py\necho never"}, command=command)
    run.start()
    eventually(lambda: "ready" in run.log(), seconds=20, pause=0.05)
    run.processes[0][1].send_signal(signal.SIGTERM)
    (ended,) = run.wait(20)
    assert (ended.status, ended.log.split("\n")[:-1]) == (143, ["ready", "saved, with its loader alive"])


def test_what_a_trap_starts_after_sigterm_may_finish(pods):
    script = "trap 'sleep 1 && echo saved; exit' TERM\nsleep 60 &\necho ready\nwait"
    run = pods({"go.sh": script}, framework="batch", command=["sh", "go.sh"])
    run.start()
    eventually(lambda: "ready" in run.log(), seconds=20, pause=0.05)
    run.processes[0][1].send_signal(signal.SIGTERM)
    assert run.wait(20)[0].log == "ready\nsaved\n"


@pytest.mark.parametrize("status", [0, 3])
def test_only_a_failure_is_held(pods, status):
    run = pods(command=f"exit {status}", hold_on_failure="1h")
    run.start()
    if status:
        eventually(lambda: run.log() == "trainyard-held 3\n", seconds=20, pause=0.05)
        assert run.processes[0][1].poll() is None
    else:
        assert [(each.status, each.log) for each in run.wait()] == [(0, "")]


def test_the_master_waits_until_every_pod_has_started(pods):
    run = pods(command=["echo", "done"], nodes=3)
    assert [(each.status, each.log) for each in run.train()] == [(0, "done\n")] * 3
    run.scene.jobs()[-1]["spec"]["pytorchReplicaSpecs"]["Worker"]["replicas"] = 1
    run.start(PET_NNODES="3")
    with pytest.raises(subprocess.TimeoutExpired):
        run.wait(1)
    assert run.log() == ""


def test_a_bar_that_moves_becomes_lines_and_one_that_stands_does_not(monkeypatch, capfd):
    now = [0.0]
    monkeypatch.setattr(relay.time, "monotonic", lambda: now[0])
    stream = relay.Relay(1)
    for tick in range(400):
        now[0] = tick / 10
        stream.feed(f"\r{min(tick // 10, 20)}/50".encode())
        stream.show_progress()
    stream.feed(b"trainyard-result a=1\nrest")
    stream.finish()
    *states, result, rest = (line.rpartition("\r")[2] for line in capfd.readouterr().out.split("\n")[:-1])
    assert (states, result, rest) == (["4/50", "9/50", "14/50", "19/50", "20/50"], "20/50trainyard-result a=1", "rest")
