"""Looking at runs, and reaching into them."""

import json
import re
import socket
import subprocess

from tests.lab.runs.researcher import Researcher, fetched
from tests.workspace import UP, eventually

EVENTS = {"image": "pytorch", "code": "code", "output": "data", "gpus": 1}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def test_a_sweep_adds_a_value_without_training_the_others_again(me: Researcher) -> None:
    sweep = {"job": "pytorch_ddp", "params": {"learning_rate": "${matrix.lr}"}, "output": "data", "wait": "finished"}
    best = {"framework": "batch", "image": "debian", "command": "true", "after": ["sweep"], "wait": "finished"}
    me.start_over(sweep=sweep | {"matrix": {"lr": [0.003]}}, best=best)
    me.up()
    me.write_runs(sweep=sweep | {"matrix": {"lr": [0.003, 0.1]}})
    me.up()
    runs = me.runs("mine")
    assert {name: run["attempt"] for name, run in runs.items()} == {"sweep-lr-0p003": 1, "sweep-lr-0p1": 1, "best": 2}
    assert runs["sweep-lr-0p003"]["results"]["accuracy"] < 0.9 < runs["sweep-lr-0p1"]["results"]["accuracy"]
    outputs = json.loads(me.run("pulumi", "stack", "output", "runs", "--json"))
    assert outputs["sweep-lr-0p1"]["results"] == runs["sweep-lr-0p1"]["results"]


def test_tensorboard_shows_a_run_that_trains_beside_one_that_has_ended(me: Researcher) -> None:
    me.write_runs(
        live=EVENTS | {"command": ["python", "write_events.py", "3000"], "volumes": {"data": "/data"}},
        ended=EVENTS | {"command": ["python", "write_events.py", "20"], "wait": "finished"},
    )
    me.up()
    port = free_port()

    def points(run: str) -> int:
        if run not in json.loads(fetched(port, "/data/plugin/scalars/tags")):
            return 0
        return len(json.loads(fetched(port, f"/data/plugin/scalars/scalars?tag=loss&run={run}")))

    with me.forwarding("tensorboard", "live", "ended", f"--port={port}"):
        eventually(lambda: points("ended/.") == 20)
        before = eventually(lambda: points("live/."))
        eventually(lambda: points("live/.") > before)
    eventually(lambda: len(me.running_pods()) == 1)


def test_the_map_names_the_gpu_that_a_rank_has_and_the_page_has_the_curves(me: Researcher) -> None:
    device = me.trainyard("shell", "live", "--", "sh", "-c", "ls /dev/nvidia[0-9]").strip()
    assert f"live node rank 0 (master, Running): 1 simulated GPU ({device}); data at /data" in me.trainyard("map")
    me.trainyard("map", "--html", "map.html")
    page = (me.root / "map.html").read_text()
    curves = {run: len(points.split()) for points, run in re.findall(r'points="([^"]*)"><title>([^<]*)', page)}
    assert (curves["ended"], curves["sweep-lr-0p1"], curves["live"] > 20, device in page) == (20, 15, True, True)


def test_status_and_logs_follow_a_run_to_its_end(me: Researcher) -> None:
    with (
        me.start("trainyard", "status", "-s", "mine", "--watch", "--json") as watching,
        me.start("trainyard", "logs", "-s", "mine", "live", "-f") as following,
    ):
        try:
            states = (json.loads(line)["runs"]["live"]["state"] for line in watching.stdout or [])
            assert next(states) == "Running"
            me.trainyard("shell", "live", "--", "touch", "/tmp/finish")
            assert "Succeeded" in states
            assert following.communicate(timeout=60)[0] == me.logs("live")
        finally:
            watching.kill()
            following.kill()


def test_a_declared_port_is_forwarded_from_the_chosen_rank(me: Researcher) -> None:
    port = free_port()
    serve = f'cd /tmp; echo "rank $RANK" > who; echo serving; exec python -m http.server -b 127.0.0.1 {port}'
    me.start_over(notebook={"image": "mpi", "code": "code", "command": serve, "nodes": 2, "ports": [port]})
    me.up()
    eventually(lambda: me.logs("notebook").count("Serving HTTP") == 2)
    with me.forwarding("forward", "notebook", "--rank", "1"):
        assert fetched(port, "/who") == b"rank 1\n"


def test_a_failed_run_is_held_for_a_shell_and_no_longer_than_it_says(me: Researcher) -> None:
    crash = "echo evidence $RANK > /tmp/core; [ $RANK = 0 ] && sleep 3000; exit 6"
    held = {"image": "debian", "command": crash, "nodes": 2, "gpus": 1, "wait": "finished"}
    me.start_over(held=held | {"hold_on_failure": "1h", "retries": 1})
    said = me.fails(*UP)
    assert ("node rank 1" in said, "exit status 6" in said, me.state_of("held")["retry"]) == (True, True, 1)
    with me.start("trainyard", "shell", "held", "--rank", "1", "-s", "mine", stdin=subprocess.PIPE) as shell:
        assert (shell.communicate("cat /tmp/core; exit 3", timeout=60)[0].splitlines()[0], shell.returncode) == (
            "evidence 1",
            3,
        )
    me.trainyard("stop", "held")
    assert (me.running_pods(), me.state_of("held")["state"]) == (set(), "Failed")

    me.write_runs(held=held | {"hold_on_failure": "10s"})
    me.fails(*UP)
    assert len(me.running_pods()) == 2
    eventually(lambda: not me.running_pods(), seconds=30)
    assert "No pod of it runs" in me.fails("trainyard", "shell", "held", "-s", "mine")
