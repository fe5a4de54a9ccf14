import io
import json
from typing import Any

import httpx2
import pytest

from tests.unit.fake_cluster import FakeCluster
from trainyard.common.api.run import RUN_LABEL
from trainyard.common.kube.kinds import Kind
from trainyard.controller.tasks.yarn import kill_orphans
from trainyard.pod.spark import yarn_rest
from trainyard.pod.spark.yarn_logs import aggregated

MARK, UID = "trainyard-0123456789ab-", "11111111-2222-3333-4444-555555555555"
APPLICATIONS = [
    {"id": "spark", "user": "me", "name": "a", "applicationTags": MARK + UID},
    {"id": "angel", "user": "me", "name": f"a {MARK}{UID}", "applicationTags": ""},
    {"id": "by-hand", "user": "me", "name": "a"},
    {"id": "of-another-cluster", "user": "me", "name": "a", "applicationTags": f"trainyard-ffffffffffff-{UID}"},
]


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({}, []),
        (None, ["spark", "angel"]),
        ({"status": {"conditions": [{"type": "Failed", "status": "True"}]}}, ["spark", "angel"]),
        ({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, ["spark", "angel"]),
    ],
)
def test_only_own_applications_without_a_living_job_are_killed(job: dict[str, Any] | None, expected: list[str]) -> None:
    cluster, killed = FakeCluster(), []
    if job is not None:
        made = Kind("batch/v1", "Job").new("a", "trainyard", status=job.get("status", {}))
        made["metadata"] |= {"uid": UID, "labels": {RUN_LABEL: "a"}} | job.get("metadata", {})
        cluster.objects["/apis/batch/v1/jobs/a"] = made

    def answer(request: httpx2.Request) -> httpx2.Response:
        if request.method == "PUT":
            assert (json.loads(request.content), request.url.params["user.name"]) == ({"state": "KILLED"}, "me")
            killed.append(request.url.path.split("/")[-2])
        return httpx2.Response(200, json={"apps": {"app": APPLICATIONS}})

    kill_orphans(
        cluster.kube, httpx2.Client(base_url="http://yarn.invalid", transport=httpx2.MockTransport(answer)), MARK
    )
    assert killed == expected


def text(value: str) -> bytes:
    return len(value).to_bytes(2, "big") + value.encode()


def entry(key: str, *chunks: tuple[bytes, bytes]) -> bytes:
    return bytes([len(key) + 2]) + text(key) + b"".join(length + content for length, content in chunks)


def test_a_containers_files_are_found_in_an_aggregated_log() -> None:
    files = text("stderr") + text("0") + text("stdout") + text("300") + b"x" * 300
    # A length of -10 is followed by another chunk. That of 314 takes two bytes.
    chunks = (b"\xf6", files[:10]), (b"\xcd\x3a", files[10:])
    log = bytes(20) + entry("VERSION", (b"\x04", bytes(4))) + entry("other", *chunks) + entry("driver", *chunks)
    assert aggregated(io.BytesIO(log), "driver") == {"stderr": b"", "stdout": b"x" * 300}


def test_a_resourcemanager_is_not_believed_while_it_starts(monkeypatch: pytest.MonkeyPatch) -> None:
    """Its empty list would have a run submitted twice."""
    states = ["ACTIVE", "INITIALIZING"]

    def asked(url: str) -> Any:
        if url == "http://yarn/ws/v1/cluster/info":
            return {"clusterInfo": {"haState": states.pop()}}
        return {"apps": None if states else APPLICATIONS}

    monkeypatch.setattr(yarn_rest, "request_json", asked)
    assert yarn_rest.request_with_retries("http://yarn/ws/v1/cluster/apps", 10) == {"apps": APPLICATIONS}
