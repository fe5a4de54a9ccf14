"""A thousand runs delay no news of one of them, and starting one does not read all the others' pods."""

import json
import time

import httpx2
import pytest

from tests.unit.fake_cluster import end
from tests.unit.scene import Scene
from trainyard.common.api.run import RUN_LABEL
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import POD, RUN, Kind
from trainyard.controller.queue.occupancy import Occupancy
from trainyard.controller.watching import Watcher
from trainyard.controller.watching_cache import WatchingCache
from trainyard.controller.work_queue import Lane, WorkQueue


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def queue(clock):
    return WorkQueue(clock)


def finish_next(queue):
    queue.done(key := queue.take())
    return key[1]


def kube_with(answer):
    return Kube(httpx2.Client(base_url="https://cluster.invalid", transport=httpx2.MockTransport(answer)))


@pytest.mark.parametrize("lane", [Lane.PROMPT, Lane.ENDING])
def test_a_thousand_overdue_checks_hold_up_no_other_lane(queue, clock, lane):
    for number in range(1000):
        queue.add(("team", f"steady{number:03}"), Lane.STEADY)
    clock.now += 60
    queue.add(("team", "news"), lane)
    assert [finish_next(queue), finish_next(queue)] == ["steady000", "news"]
    clock.now += 0.1
    assert finish_next(queue) == "steady001"


def test_a_run_is_taken_once_for_all_its_lanes_and_by_one_worker_at_a_time(queue, clock):
    queue.add(("team", "a"), Lane.STEADY)
    queue.add(("team", "a"))
    taken = queue.take()
    for name in "ab":
        clock.now += 1
        queue.add(("team", name))
    assert finish_next(queue) == "b"
    queue.done(taken)
    assert finish_next(queue) == "a"
    clock.now += 1
    queue.add(("team", "c"), Lane.STEADY)
    assert finish_next(queue) == "c"


def test_a_new_watch_puts_only_the_changed_runs_first(queue, clock):
    versions = dict.fromkeys("abcd", "1")

    def answer(_):
        event = (
            '{"type":"ADDED","object":{"metadata":{"namespace":"team","name":"%s","uid":"%s","resourceVersion":"%s"}}}'
        )
        return httpx2.Response(200, text="\n".join(event % (name, name, each) for name, each in versions.items()))

    (watcher := Watcher(kube_with(answer), RUN, queue)).watch()
    assert [finish_next(queue) for _ in versions] == list(versions)
    versions["d"] = "2"
    watcher.watch()
    assert {finish_next(queue), finish_next(queue)} == {"a", "d"}


def test_a_pod_that_ends_goes_before_a_backlog_and_one_that_had_ended_does_not(queue, clock):
    def event(run, version, phase):
        metadata = {"namespace": "team", "uid": run, "resourceVersion": version, "labels": {RUN_LABEL: run}}
        return json.dumps({"type": "MODIFIED", "object": {"metadata": metadata, "status": {"phase": phase}}})

    queue.add(("team", "backlog"))
    clock.now += 1
    events = [event("old", "1", "Failed"), event("trains", "2", "Running"), event("trains", "3", "Failed")]
    Watcher(kube_with(lambda _: httpx2.Response(200, text="\n".join(events))), POD, queue).watch()
    assert [finish_next(queue) for _ in range(3)] == ["trains", "backlog", "old"]


JOB = Kind("batch/v1", "Job")


@pytest.mark.parametrize(
    ("kind", "metadata", "status", "is_news"),
    [
        (RUN, {}, {"state": "Running"}, False),
        (RUN, {}, {"state": "Pending"}, True),
        (RUN, {"generation": 2}, {"state": "Running"}, True),
        (RUN, {"deletionTimestamp": "2026-01-01T00:00:00Z"}, {"state": "Running"}, True),
        (JOB, {}, {"ready": 1}, False),
        (JOB, {}, {"conditions": [{"type": "Failed", "status": "True"}]}, True),
        (POD, {}, {"phase": "Running"}, True),
    ],
)
def test_only_a_change_that_is_news_passes_the_routine_checks(queue, clock, kind, metadata, status, is_news):
    first = {"namespace": "team", "name": "a", "uid": "a", "generation": 1, "labels": {RUN_LABEL: "a"}}

    def events():
        yield json.dumps({"type": "ADDED", "object": {"metadata": first | {"resourceVersion": "1"}}}).encode() + b"\n"
        assert finish_next(queue) == "a"
        for name in ("one", "two"):
            queue.add(("team", name), Lane.STEADY)
        assert finish_next(queue) == "one"
        clock.now += 0.05
        changed = {"metadata": first | {"resourceVersion": "2"} | metadata, "status": status}
        yield json.dumps({"type": "MODIFIED", "object": changed}).encode() + b"\n"

    Watcher(kube_with(lambda _: httpx2.Response(200, content=events())), kind, queue).watch()
    clock.now += 1
    assert finish_next(queue) == ("a" if is_news else "two")


def test_nodes_come_from_a_watch_and_are_listed_only_when_it_is_overdue_or_has_ended(monkeypatch, clock):
    def node(name):
        return {"metadata": {"name": name, "uid": name}}

    def events():
        yield json.dumps({"type": "ADDED", "object": node("watched")}).encode() + b"\n"
        seen.append(sorted(cache.nodes()))
        clock.now += 31
        seen.append(sorted(cache.nodes()))
        clock.now -= 31

    def answer(request):
        listing = {"metadata": {"resourceVersion": "1"}, "items": [node("listed")]}
        return httpx2.Response(200, **{"content": events()} if "watch" in request.url.params else {"json": listing})

    monkeypatch.setattr(time, "monotonic", clock)
    seen, cache = [], WatchingCache(kube_with(answer))
    cache.watch()
    assert [*seen, sorted(cache.nodes())] == [["listed", "watched"], ["listed"], ["listed"]]


def test_a_long_list_is_read_to_its_last_page():
    def answer(request):
        start = int(request.url.params.get("continue", 0))
        stop = min(start + int(request.url.params["limit"]), 450)
        rest = {"continue": str(stop)} if stop < 450 else {}
        return httpx2.Response(200, json={"metadata": rest, "items": [{"n": each} for each in range(start, stop)]})

    assert [each["n"] for each in kube_with(answer).each(POD)] == list(range(450))


def add_other_pods(scene, count):
    for number in range(count):
        scene.add(POD.new(f"other{number}", "other", spec={"nodeName": "elsewhere", "containers": [{"name": "c"}]}))


@pytest.mark.parametrize(("count", "seen_at_once"), [(99, 0), (300, 300)])
def test_many_pods_are_listed_again_only_after_a_while(tmp_path, clock, count, seen_at_once):
    add_other_pods(scene := Scene(tmp_path), count)
    (occupancy := Occupancy(scene.kube, clock)).refresh()
    for pod in scene.all("Pod"):
        scene.remove(pod)
    assert len(occupancy.refresh().pods().get(("other", ""), [])) == seen_at_once
    clock.now += 3
    assert occupancy.refresh().pods() == {}


@pytest.mark.parametrize(
    ("is_untracked", "seconds", "is_seen_gone"), [(False, 3, False), (True, 3, True), (False, 300, True)]
)
def test_among_many_a_runs_pods_are_listed_rarely_while_it_hands_them_in(
    tmp_path, clock, is_untracked, seconds, is_seen_gone
):
    add_other_pods(scene := Scene(tmp_path), 300)
    scene.add(pod := POD.new("own", "team", spec={"nodeName": "node1", "containers": []}))
    scene.all("Pod")[-1]["metadata"]["labels"] = {RUN_LABEL: "a"}
    occupancy = Occupancy(scene.kube, clock)
    assert ("team", "a") in occupancy.refresh().pods()
    scene.remove(pod)
    if is_untracked:
        occupancy.untrack(("team", "a"))
    clock.now += seconds
    assert (("team", "a") not in occupancy.refresh().pods()) == is_seen_gone


def test_what_is_handed_in_during_a_list_wins_until_the_next_list():
    def pod_of(run):
        metadata = {"namespace": "team", "labels": {RUN_LABEL: run}}
        return {"metadata": metadata, "spec": {"nodeName": "node1", "containers": []}}

    def answer(_):
        while news:
            occupancy.update(*news.pop())
        return httpx2.Response(200, json={"items": [pod_of("ending")]})

    news = [(("team", "ending"), []), (("team", "placed"), [pod_of("placed")])]
    occupancy = Occupancy(kube_with(answer))
    assert [list(occupancy.refresh().pods()) for _ in range(2)] == [[("team", "placed")], [("team", "ending")]]


def test_between_two_lists_a_run_still_waits_for_the_room_that_another_has_taken(tmp_path):
    add_other_pods(scene := Scene(tmp_path), 1000)
    for name in "ab":
        scene.submit(name, job=scene.job(name, nodes=3, gpus=2))
    pods = scene.start()
    assert (scene.reconcile(name="b")["cause"], scene.created) == ("gpus", ["a-1-0"])
    for pod in pods:
        end(pod, 0)
    assert scene.reconcile()["state"] == "Succeeded"
    assert "jobUid" in scene.reconcile(name="b")
