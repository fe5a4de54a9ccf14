"""A federation on loopback: the coordinator with its image's packages, and sites started by `trainyard join`."""

import json
import os
import socket
import struct
import subprocess
import sys
from array import array
from pathlib import Path
from typing import Any

import psutil

from tests.workspace import CHECKOUT, eventually
from trainyard.client.build.folder_images import COORDINATOR_WHEELS
from trainyard.client.build.recipe import ensure_built
from trainyard.client.federation.render import coordinator_variables
from trainyard.common.diagnose.reports import latest
from trainyard.coordinator.keys import invitation_for
from trainyard.spec.federation import Coordinate
from trainyard.spec.platform.cluster import Sources

KEY = "a key for tests"
SITE_SCRIPT = CHECKOUT / "tests/lab/scripts/shift_site.py"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def with_flower() -> dict[str, str]:
    """An environment in which this Python has Flower and NumPy."""
    path = f"{ensure_built(COORDINATOR_WHEELS, Sources(), print)}:{CHECKOUT}"
    return {**os.environ, "PYTHONPATH": path, "FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}


def floats_in(file: Path, name: str) -> list[float]:
    content = file.read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    start, end = json.loads(content[8 : 8 + length])[name]["data_offsets"]
    return array("f", content[8 + length + start : 8 + length + end]).tolist()


class Loopback:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port, self.processes = folder, free_port(), dict[str, subprocess.Popen[bytes]]()
        self.output = folder / "output"
        self.output.mkdir(parents=True)
        (folder / "key").write_text(KEY)

    def start(self, name: str, *words: str | Path, **variables: str) -> None:
        with (self.folder / f"{name}.log").open("a") as log:
            environment = os.environ | {"PYTHONUNBUFFERED": "1"} | variables
            self.processes[name] = subprocess.Popen(words, cwd=self.folder, env=environment, stdout=log, stderr=log)

    def admit(self, *sites: str) -> None:
        (new := self.folder / "new").write_text("\n".join(sites))
        new.replace(self.folder / "sites")

    def coordinate(self, *sites: str, **settings: Any) -> None:
        self.admit(*sites)
        given = Coordinate(address=f"127.0.0.1:{self.port}", **{"rounds": 3} | settings)
        variables = with_flower() | coordinator_variables(given, str(self.folder), "127.0.0.1", self.port)
        module = (sys.executable, "-m", "trainyard.coordinator")
        self.start("coordinator", *module, **variables, TRAINYARD_OUTPUT=str(self.output))

    def join(
        self,
        site: str,
        *words: object,
        options: tuple[str, ...] = (),
        key: str = KEY,
        python: str = "",
        script: Path = SITE_SCRIPT,
    ) -> None:
        (self.folder / site).write_text(invitation_for(key, site, f"127.0.0.1:{self.port}").text())
        wheels = with_flower()["PYTHONPATH"].partition(":")[0]
        own = [python] if python else ["sh", "-c", 'PYTHONPATH=$PYTHONPATH:$0 exec "$@"', wheels, sys.executable]
        command = ["join", site, *options, "--", *own, str(script), *map(str, words)]
        self.start(site, sys.executable, "-m", "trainyard", *command, PYTHONPATH=str(CHECKOUT))

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def await_line(self, name: str, text: str) -> None:
        try:
            eventually(lambda: text in self.log(name), 90)
        except AssertionError:
            raise AssertionError(
                f"{name} has not said {text!r}:\n{self.log(name)}\n{self.log('coordinator')}"
            ) from None

    def ended(self, name: str, status: int = 0, seconds: float = 90) -> dict[str, Any]:
        """Its results."""
        assert self.processes[name].wait(seconds) == status, self.log(name)
        return latest((f"2026-01-01T00:00:00Z {line}" for line in self.log(name).splitlines()), "result", {})

    def takers(self) -> list[str]:
        """Of each round, the sites' first letters."""
        rounds = json.loads((self.output / "rounds.json").read_text())
        return ["".join(sorted(name[0] for name in each["examples"])) for each in rounds[1:]]

    def vector(self, number: int) -> float:
        return floats_in(self.output / f"round-{number:04}.safetensors", "vector")[-1]

    def kill(self, name: str) -> None:
        if (process := self.processes[name]).poll() is None:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                each.kill()
            process.wait(10)

    def close(self) -> None:
        for name in self.processes:
            self.kill(name)
