"""The real controller, one look at a time, on the fake cluster."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tests.unit.fake_cluster import FakeCluster, Object
from trainyard.client.runs.frameworks.job import job_of
from trainyard.client.runs.render.context import Setting
from trainyard.common.kube.cache import Surroundings
from trainyard.common.kube.kinds import RUN
from trainyard.controller.context import Means
from trainyard.controller.queue.placement import Turnstile
from trainyard.controller.reconcile.reconciler import Life
from trainyard.controller.store.folder import Store
from trainyard.controller.store.log_collector import Harvest
from trainyard.spec import RunSpec

START = datetime(2026, 1, 1, tzinfo=UTC)


def stamped(*lines: str, second: int = 1) -> list[str]:
    return [f"2026-01-01T00:00:0{second}.{index:09}Z {line}" for index, line in enumerate(lines)]


class PromptHarvest(Harvest):
    """With no threads left running."""

    def now(self, journal: Any, pods: Any) -> bool:
        return all([self._read(journal, pod) for pod in pods])  # noqa: C419 (every pod is read)

    def soon(self, journal: Any, pods: Any, interval: float) -> None:
        self.now(journal, pods)

    def until_end(self, journal: Any, pods: Any) -> None:
        self.now(journal, pods)


class Scene(FakeCluster):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.seconds = 0
        store, logs = Store(self.kube, folder), PromptHarvest(self.kube)
        self.means = Means(self.kube, Surroundings(self.kube, 0), store, logs, Turnstile(self.kube))
        for index in range(3):
            self.add_node(f"node{index}")

    def job(self, name: str = "a", **settings: Any) -> Object:
        spec = RunSpec.model_validate({"image": "a/b", "command": "x", "nodes": 2} | settings)
        return job_of(spec, Setting(name, "trainyard", "helper"))

    def submit(self, name: str = "a", **spec: Any) -> None:
        plain = {"attempt": 1, "job": self.job(name), "after": [], "retries": 0, "deadlineSeconds": 0}
        self.add(RUN.new(name, "trainyard", spec=plain | spec))

    def jobs(self) -> list[Object]:
        return [value for value in self.objects.values() if value["kind"].endswith("Job")]

    def run(self, name: str = "a") -> Object:
        return self.objects[RUN.path("trainyard", name)]

    def look(self, later: int = 0, name: str = "a") -> Any:
        """Each look is by a new controller, which remembers nothing."""
        self.seconds += later
        for _ in range(3):
            Life(
                self.means, self.kube.get(RUN, name, "trainyard") or {}, START + timedelta(seconds=self.seconds)
            ).advance()
        return self.run(name)["status"]

    def start(self) -> list[Object]:
        self.look()
        pods = self.start_pods(self.jobs()[-1])
        assert self.look()["state"] == "Running"
        return pods

    def conclude(self, verdict: str) -> None:
        condition = {"type": verdict, "status": "True", "lastTransitionTime": f"{START:%Y-%m-%dT%H:%M:%SZ}"}
        self.jobs()[-1]["status"] = {"conditions": [condition]}
