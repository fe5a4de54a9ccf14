"""The shipped lab, and a researcher whose repository knows nothing of trainyard. Each module can be run alone."""

import shutil
from pathlib import Path

import pytest

from tests.lab.kept import kept_or_new
from tests.lab.shared_cluster import Person

TORCH = {"image": "pytorch", "code": "repository", "nodes": 2, "spread": True}
HUGGING_FACE = TORCH | {"requirements": "repository/requirements.txt"}


class Researcher(Person):
    def train(self, name, run):
        """Runs it alone, to its end. A name that was used before starts anew."""
        if name in self.status()["runs"]:
            self.only()
            self.up()
        self.only(**{name: {"wait": "finished", "deadline": "15m"} | run})
        self.up()
        return self.status()["runs"][name]

    def fetched(self, name, *words):
        """Returns the folder into which `get` has put the run's files."""
        shutil.rmtree(folder := self.root / "fetched", ignore_errors=True)
        self.run("trainyard", "get", name, *words, "--to", folder)
        return folder


def names_below(folder):
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())


def weights_of_one_group(run, size):
    """Every rank must have been in a group of that size, read its own data, and ended with the same weights."""
    ranks = [run["results"].get(f"rank-{rank}") for rank in range(size)]
    assert (len(run["results"]), {each and each["size"] for each in ranks}) == (size, {size}), run
    assert (len({each["weights"] for each in ranks}), len({each["data"] for each in ranks})) == (1, size), run
    assert (len({pod["node"] for pod in run["pods"]}), run.get("group")) == (2, None), run
    return ranks[0]["weights"]


@pytest.fixture(scope="package")
def me(request):
    with kept_or_new(request) as root:
        shutil.copytree(Path(__file__).with_name("repository"), root / "repository", dirs_exist_ok=True)
        (person := Researcher(root)).only()
        person.up()
        yield person
