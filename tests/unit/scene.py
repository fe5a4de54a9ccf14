"""The real controller, one look at a time, on the fake cluster."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tests.unit.fake_cluster import FakeCluster, Object
from trainyard.client.runs.frameworks.job import job_of
from trainyard.client.runs.render.context import RenderContext
from trainyard.common.kube.cache import ClusterCache
from trainyard.common.kube.kinds import RUN
from trainyard.controller.context import ControllerContext
from trainyard.controller.queue.placement import PlacementGate
from trainyard.controller.reconcile.reconciler import RunReconciler
from trainyard.controller.store.folder import Store
from trainyard.controller.store.log_collector import LogCollector
from trainyard.spec import RunSpec

START = datetime(2026, 1, 1, tzinfo=UTC)


def stamped(*lines: str, second: int = 1) -> list[str]:
    return [f"2026-01-01T00:00:0{second}.{index:09}Z {line}" for index, line in enumerate(lines)]


class BlockingLogCollector(LogCollector):
    """With no threads left running."""

    def collect(self, attempt_logs: Any, pods: Any) -> bool:
        return all([self._read(attempt_logs, pod) for pod in pods])  # noqa: C419 (every pod is read)

    def collect_async(self, attempt_logs: Any, pods: Any, interval: float) -> None:
        self.collect(attempt_logs, pods)

    def follow_until_end(self, attempt_logs: Any, pods: Any) -> None:
        self.collect(attempt_logs, pods)


class Scene(FakeCluster):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.seconds = 0
        store, logs = Store(self.kube, folder), BlockingLogCollector(self.kube)
        self.context = ControllerContext(self.kube, ClusterCache(self.kube, 0), store, logs, PlacementGate(self.kube))
        for index in range(3):
            self.add_node(f"node{index}")

    def job(self, name: str = "a", **settings: Any) -> Object:
        spec = RunSpec.model_validate({"image": "a/b", "command": "x", "nodes": 2} | settings)
        return job_of(spec, RenderContext(name, "trainyard", "helper"))

    def submit(self, name: str = "a", **spec: Any) -> None:
        plain = {"attempt": 1, "job": self.job(name), "after": [], "retries": 0, "deadlineSeconds": 0}
        self.add(RUN.new(name, "trainyard", spec=plain | spec))

    def jobs(self) -> list[Object]:
        return [value for value in self.objects.values() if value["kind"].endswith("Job")]

    def run(self, name: str = "a") -> Object:
        return self.objects[RUN.path("trainyard", name)]

    def reconcile(self, later: int = 0, name: str = "a") -> Any:
        """Each look is by a new controller, which remembers nothing."""
        self.seconds += later
        for _ in range(3):
            RunReconciler(
                self.context, self.kube.get(RUN, name, "trainyard") or {}, START + timedelta(seconds=self.seconds)
            ).reconcile()
        return self.run(name)["status"]

    def start(self) -> list[Object]:
        self.reconcile()
        pods = self.start_pods(self.jobs()[-1])
        assert self.reconcile()["state"] == "Running"
        return pods

    def conclude(self, verdict: str) -> None:
        condition = {"type": verdict, "status": "True", "lastTransitionTime": f"{START:%Y-%m-%dT%H:%M:%SZ}"}
        self.jobs()[-1]["status"] = {"conditions": [condition]}
