"""Which jobs the controller sends to hosts with RDMA."""

from typing import Any

import pytest

from tests.unit.fake_cluster import FakeCluster
from trainyard.client.runs.frameworks.job import job_of
from trainyard.client.runs.render.context import RenderContext
from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import FABRIC_LABEL
from trainyard.controller.reconcile.fabric import FabricJob, with_fabric
from trainyard.spec import RunSpec


def fabric(hosts_with_rdma: int, **settings: Any) -> FabricJob:
    nodes = {name: FakeCluster().add_node(name) for name in "abc"}
    for number, (name, node) in enumerate(nodes.items()):
        node["metadata"]["labels"] = {"name": name} | ({FABRIC_LABEL: "true"} if number < hosts_with_rdma else {})
    spec = RunSpec.model_validate({"image": "a/b", "command": "x", "nodes": 2, "gpus": 1} | settings)
    return with_fabric(job_of(spec, RenderContext("a", "trainyard", "helper")), nodes)


def on_host_network(found: FabricJob) -> dict[str, bool]:
    return {pods.role: pods.template["spec"].get("hostNetwork", False) for pods in pod_sets(found.job)}


def test_only_the_pods_with_gpus_move() -> None:
    assert on_host_network(fabric(2)) == {"master": True, "worker": True}
    assert on_host_network(fabric(2, framework="mpi")) == {"launcher": False, "worker": True}


def test_a_runs_own_debug_level_stays() -> None:
    [container] = pod_sets(fabric(2, nccl={"debug": "WARN"}).job)[0].template["spec"]["containers"]
    assert [each["value"] for each in container["env"] if each["name"].startswith("NCCL_DEBUG")] == ["WARN"]


@pytest.mark.parametrize(
    ("hosts", "settings", "reason"),
    [
        (0, {}, ""),
        (3, {"nodes": 1}, ""),
        (3, {"gpus": 0}, ""),
        (3, {"framework": "batch"}, ""),
        (3, {"nccl": {"disable_ib": True}}, ""),
        (3, {"rdma": {"resource": "rdma/hca"}}, ""),
        (1, {}, "on the fabric each pod needs a host of its own, and too few with `rdma` fit it."),
        (2, {"pod": {"spec": {"nodeSelector": {"name": "c"}}}}, "none of the hosts that it may use has `rdma`."),
    ],
)
def test_others_stay_as_they_are(hosts: int, settings: dict[str, Any], reason: str) -> None:
    found = fabric(hosts, **settings)
    assert (found.on_fabric, found.fallback, any(on_host_network(found).values())) == (False, reason, False)
