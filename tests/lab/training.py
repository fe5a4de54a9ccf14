"""What the scenario of every framework does: train on two hosts, compare the ranks, and have one of them raise."""

import json
import shutil
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pytest
import yaml

from tests.lab.kept import kept_or_new
from tests.workspace import CHECKOUT, UP, Workspace, eventually

ON_TWO_HOSTS = {"nodes": 2, "spread": True, "output": "data"}
_OWN_IMAGE = "ARG BASE={}\nFROM ${{BASE}}\nCOPY --chown=1234 . /mine/\nWORKDIR /mine\nENV HOME=/tmp\nUSER 1234\n"
_MOST_SECONDS_TO_FAIL = 120


class Trainer(Workspace):
    def only(self, **runs: dict[str, Any]) -> None:
        document = yaml.safe_load(self.stack_file().read_text())
        limited = {name: {"wait": "finished", "deadline": "10m"} | run for name, run in runs.items()}
        document["config"]["trainyard:runs"] = {name.replace("_", "-"): run for name, run in limited.items()}
        self.stack_file().write_text(yaml.safe_dump(document))

    def train(self, **runs: dict[str, Any]) -> dict[str, Any]:
        self.only(**runs)
        self.up()
        return dict(self.runs())

    def saved_by(self, run: dict[str, Any]) -> list[str]:
        return self.ssh("node2", f"ls {run['output']['hostPath']}").split()

    def own_image(self, base: str) -> str:
        """A user's: the scripts are in it, and it runs as no root."""
        shutil.copytree(CHECKOUT / "jobs/frameworks", folder := self.root / f"images/my-{base}", dirs_exist_ok=True)
        shutil.copy(CHECKOUT / "tests/lab/scripts/raise_midway.py", folder)
        (folder / "Containerfile").write_text(_OWN_IMAGE.format(base))
        return folder.name

    def assert_a_raising_rank_ends_all(self, base: str, *script: str, **settings: Any) -> None:
        """It is rank 1, after two sound steps in a user's own image."""
        own = {"framework": base, "image": self.own_image(base), "command": ["python", "raise_midway.py", "1", *script]}
        self.only(raising=own | {"nodes": 2, "spread": True} | settings)
        assert "Did not succeed: raising." in self.fails(*UP)
        run, why = self.runs()["raising"], json.loads(self.attempt("trainyard", "why", "raising", "--json")[1])
        assert (run["state"], why["cause"]) == ("Failed", "exit"), why
        assert "ArithmeticError: on purpose" in json.dumps(why)
        started, ended = (datetime.fromisoformat(run[key]) for key in ("started", "finished"))
        assert (ended - started).total_seconds() < _MOST_SECONDS_TO_FAIL
        eventually(lambda: not self.kubectl("get", "pods", "--field-selector=status.phase=Running")["items"], 60)


def ranks_of(run: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for name, each in sorted(run["results"].items()) if name.startswith("rank-")]


def assert_one_model(run: dict[str, Any], ranks: int, parts: int | None = None, fall: float = 0.1) -> None:
    """`parts` is how many different sets of data the ranks read, and `fall` what is at most left of the loss."""
    found = ranks_of(run)
    assert (len(found), len({pod["node"] for pod in run["pods"]})) == (ranks, len(run["pods"])), run
    assert (len({each["weights"] for each in found}), len({each["data"] for each in found})) == (1, parts or ranks)
    assert all(last < fall * first for first, last in (each["loss"] for each in found)), found


@pytest.fixture(scope="module")
def trainer(request: pytest.FixtureRequest) -> Iterator[Trainer]:
    with kept_or_new(request) as root:
        yield Trainer(root)
