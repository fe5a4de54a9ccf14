"""A project with a stack of runs, `mine`, in a namespace of its own."""

import json
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass

from tests.api.kubelet import Kubelet
from tests.workspace import CHECKOUT, Workspace, eventually
from trainyard.common.api.run import ENDED, RUN_LABEL, status_of
from trainyard.common.kube.kinds import POD, RUN

TRAINS = {"image": "stand-in/trains", "command": "python train.py"}
SUCCEEDS = {"image": "stand-in/succeeds", "command": "python train.py", "wait": "finished"}
FAILS = SUCCEEDS | {"image": "stand-in/fails"}


def on(node):
    return {"pod": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}}


@dataclass(frozen=True)
class Project(Workspace):
    kubelet: Kubelet
    namespace: str

    def create(self):
        for name in ("Pulumi.yaml", "stacks/__main__.py"):
            self.write(name, (CHECKOUT / name).read_text())
        (self.root / ".venv").symlink_to(sys.prefix)
        shutil.copy(self.kubelet.plane.kubeconfig, self.root / "kubeconfig")
        self.declare("cluster", "mine", kubeconfig="kubeconfig", namespace=self.namespace)
        self.run("pulumi", "stack", "init", "mine")
        return self

    @property
    def environment(self):
        return super().environment | {
            "PULUMI_BACKEND_URL": f"file://{self.root}",
            "PULUMI_CONFIG_PASSPHRASE": "test",
            "KUBECONFIG": str(self.root / "kubeconfig"),
        }

    @property
    def kube(self):
        return self.kubelet.kube

    @property
    def started(self):
        """The names of all pods that have ever started in the namespace."""
        return sorted(name for namespace, name in self.kubelet.started if namespace == self.namespace)

    def write_runs(self, **runs):
        self.declare("runs", "mine", **runs)

    def submit(self, **runs):
        self.write_runs(**runs)
        return self.up()

    def status(self, name):
        return status_of(self.kube.get(RUN, name, self.namespace))

    def reaches(self, name, state):
        with suppress(AssertionError):
            eventually(lambda: self.status(name)["state"] in (state, *ENDED), 60, pause=0.1)
        status = self.status(name)
        assert status["state"] == state, status
        return status

    def pods(self, name):
        """Returns the run's pods that have not ended, with the master first."""
        pods = self.kube.find(POD, self.namespace, {RUN_LABEL: name})
        return [pod for pod in pods if pod["status"]["phase"] in ("Pending", "Running")]

    def uids(self, name):
        return [pod["metadata"]["uid"] for pod in self.pods(name)]

    def finish(self, name):
        self.reaches(name, "Running")
        for pod in self.pods(name):
            self.kubelet.exit(pod, 0)
        return self.reaches(name, "Succeeded")

    def why(self, name, cause):
        def answer():
            told = json.loads(self.run("trainyard", "why", name, "--json"))
            print(told)  # shown if the cause never comes
            return told["cause"] == cause and told

        told = eventually(answer, 60)
        assert bool(told["fix"]) == bool(cause)
        return told
