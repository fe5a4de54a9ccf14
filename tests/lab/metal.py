"""A stack with addresses, `site`, as for real metal. The lab of another stack only stands in for the machines."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from tests.lab import machine
from tests.lab.kept import kept_or_new
from tests.workspace import CHECKOUT, Workspace, eventually
from trainyard.client.lab.host import LabHost
from trainyard.client.lab.record import MIRROR_PORT, Lab

SUDO_PASSWORD = "trainyard:cluster.ssh.sudo_password"
QUICK = {"framework": "batch", "image": "debian", "command": "echo done", "wait": "finished"}


def on(*hosts: str) -> dict[str, Any]:
    """A `pod` that keeps a run to these hosts."""
    terms = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": list(hosts)}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"spec": {"affinity": {"nodeAffinity": required}}}


class Metal(Workspace):
    @property
    def lab(self) -> Lab:
        return machine.lab_of(self)

    def deliver(self, **machines: dict[str, Any]) -> None:
        """Starts blank machines, and writes the settings that such machines need."""
        first = next(iter(machines))
        self.stack_file().write_text("")
        self.declare("cluster", lab=True)
        self.declare("hosts", **machines | {first: machines[first] | {"roles": ["control"]}})
        self.switch_on()
        self.write("key", self.lab.ssh_key.read_text())
        (self.root / "key").chmod(0o600)
        shutil.copytree(CHECKOUT / "tests/lab/scripts", self.root / "code", dirs_exist_ok=True)
        self.cluster(ssh={"user": "lab", "key": "key"}, mirrors=self.mirrors())
        self.run("pulumi", "stack", "select", "--create", "site")

    def mirrors(self, archive: str = "debian", host: str = "") -> dict[str, str]:
        top = f"http://{host or self.lab.gateway}:{MIRROR_PORT}"
        return {"apt": f"{top}/{archive}", "apt_security": f"{top}/debian-security"}

    def at(self, name: str, **settings: Any) -> dict[str, Any]:
        return {"address": self.lab.host_address(name)} | settings

    def cluster(self, **settings: Any) -> None:
        self.declare("cluster", "site", **settings)

    def hosts(self, **hosts: Any) -> None:
        self.declare("hosts", "site", **hosts)

    def write_runs(self, **runs: Any) -> None:
        for name in (name for name, run in runs.items() if run is None):
            self.attempt("trainyard", "stop", name, "-s", "site")  # `up` removes no run that trains
        self.declare("runs", "site", **runs)

    def sudo(self, name: str, script: str) -> str:
        """As from the machine's console, so that it counts as no login, and needs no network."""
        pid = LabHost(self.lab, name).first_process.name
        inside = ["nsenter", f"--target={pid}", "--all", "env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"]
        done = subprocess.run([*inside, "sh", "-ec", script], capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, name: str, *packages: str) -> None:
        suite = (
            f"deb {self.mirrors()['apt']} bookworm main\ndeb {self.mirrors()['apt_security']} bookworm-security main"
        )
        quiet = "DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends"
        self.sudo(name, f"echo '{suite}' > /etc/apt/sources.list; apt-get update -qq; {quiet} {' '.join(packages)}")

    def switch_on(self) -> None:
        self.run("trainyard", "lab", "up", "-s", "lab")

    def cut_power(self, name: str) -> None:
        subprocess.run(
            ["nsenter", f"--net={LabHost(self.lab, name).namespace}", "ip", "link", "set", "eth0", "down"], check=True
        )
        LabHost(self.lab, name).power_off()

    def reinstall(self, name: str) -> None:
        (host := LabHost(self.lab, name)).power_off()
        subprocess.run(["umount", "--lazy", host.root, host.namespace], check=True, timeout=60)
        shutil.rmtree(host.folder)
        self.run("ssh-keygen", "-R", self.lab.host_address(name), "-f", ".trainyard/known_hosts")
        self.switch_on()

    def nodes(self) -> dict[str, Any]:
        return {node["metadata"]["name"]: node for node in self.kubectl("get", "nodes")["items"]}

    def ready(self) -> list[str]:
        status, said = self.attempt("trainyard", "status", "--json", "-s", "site")
        return [name for name, host in json.loads(said)["hosts"].items() if host["ready"]] if status == 0 else []

    def doctor(self, *options: str) -> dict[tuple[str, str], dict[str, str]]:
        """All but what is sound, by check and subject."""
        with self.start("trainyard", "doctor", "--json", "-s", "site", *options, stderr=subprocess.PIPE) as process:
            printed, said = process.communicate(timeout=900)
        assert printed, said
        findings = [each for each in json.loads(printed) if each["level"] != "ok"]
        assert process.returncode == any(each["level"] == "problem" for each in findings)
        # The disk is this machine's, and a version's support ends with the calendar.
        return {(each["check"], each["subject"]): each for each in findings if each["check"] not in ("disk", "version")}

    @contextmanager
    def unnoticed(self) -> Iterator[None]:
        """The run `steady` keeps its very pods through the block, and takes more steps after it."""

        def state() -> Any:
            status, said = self.attempt("trainyard", "status", "--json", "-s", "site")
            return status == 0 and "metrics" in (run := json.loads(said)["runs"]["steady"]) and run

        def step() -> int:
            log = self.attempt("kubectl", "logs", "--tail=9", before["pods"][-1]["pod"])[1]
            return max(map(int, re.findall(r"step=(\d+)", log)), default=0)

        before = eventually(state)
        yield
        after = eventually(state)
        assert (after["state"], after["attempt"], after["pods"]) == ("Running", before["attempt"], before["pods"])
        reached = eventually(step)
        eventually(lambda: step() > reached, seconds=20)


@pytest.fixture(scope="module")
def site(request: pytest.FixtureRequest) -> Iterator[Metal]:
    with kept_or_new(request) as root:
        yield Metal(root)
