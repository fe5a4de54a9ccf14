"""CONTRIBUTING.md says that a new framework needs only a record in one table."""

import re
import shutil
import subprocess
import sys

import yaml

from tests.workspace import CHECKOUT
from trainyard.common.api.job_kinds import pod_sets


def test_the_contributors_example_of_a_framework_is_checked_and_rendered(root):
    (record,) = re.findall(r'"horovod": Framework\(.*', (CHECKOUT / "CONTRIBUTING.md").read_text())
    shutil.copytree(CHECKOUT / "trainyard", root / "trainyard", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "images").symlink_to(CHECKOUT / "images")
    table = root / "trainyard/spec/frameworks.py"
    table.write_text(table.read_text().replace("FRAMEWORKS = {", f"FRAMEWORKS = {{{record}"))
    run = {"framework": "horovod", "image": "a/b", "command": "python train.py", "nodes": 2, "gpus": 4}
    (file := root / "stacks/Pulumi.a.yaml").write_text(yaml.safe_dump({"config": {"trainyard:runs": {"a": run}}}))

    job = yaml.safe_load(subprocess.check_output([sys.executable, "-m", "trainyard", "render", file], timeout=60))

    launcher = next(each for each in pod_sets(job) if each.role == "launcher")
    assert (job["kind"], job["spec"]["slotsPerWorker"]) == ("MPIJob", 4)
    assert re.search(
        r"mpirun .* python train.py$", " ".join(launcher.template["spec"]["containers"][0]["command"]), re.S
    )
