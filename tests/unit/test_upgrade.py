"""Today's code previews what earlier releases stored. The fixtures are never written again; a release adds its own."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.workspace import CHECKOUT, Workspace

FIXTURES = sorted((CHECKOUT / "tests/fixtures").glob("*/*/state.json"))


def test_there_are_fixtures() -> None:
    assert len(FIXTURES) >= 2


@pytest.mark.parametrize("state", FIXTURES, ids=lambda state: "-".join(state.parts[-3:-1]))
def test_nothing_is_replaced_and_nothing_trains_again(state: Path, tmp_path: Path) -> None:
    stack = state.parent.name
    if stack == "lab" and os.geteuid() != 0:
        pytest.skip("a lab's stack needs root")
    # With no credentials here, the preview contacts none of the fixture's addresses.
    project = Workspace(tmp_path / "project")
    for name in ("Pulumi.yaml", "site.yml", "stacks/__main__.py"):
        project.write(name, (CHECKOUT / name).read_text())
    shutil.copy(state.with_name(f"Pulumi.{stack}.yaml"), project.stack_file(stack))
    if (code := state.with_name("code")).is_dir():
        shutil.copytree(code, project.root / "code")
    (project.root / ".venv").symlink_to(sys.prefix)
    settings = ("env", f"PULUMI_BACKEND_URL=file://{tmp_path}", "PULUMI_CONFIG_PASSPHRASE=fixture", "pulumi")
    project.run(*settings, "stack", "init", stack)
    project.run(*settings, "stack", "import", "--file", state)

    steps = json.loads(project.run(*settings, "preview", "--json", "--show-sames"))["steps"]

    stored = {each["urn"]: each for each in json.loads(state.read_text())["deployment"]["resources"]}
    planned = {step["urn"]: step for step in steps}
    assert {urn: planned.get(urn, {}).get("op") in ("same", "update") for urn in stored} == dict.fromkeys(stored, True)
    assert not [step for step in steps if step["op"] not in ("same", "update", "create")]
    runs = [urn for urn in stored if ":Run::" in urn]
    assert runs
    for urn in runs:
        assert planned[urn]["newState"]["inputs"]["fingerprint"] == stored[urn]["outputs"]["fingerprint"]
        # The fixture's lab is gone, and a new one does train anew.
        assert planned[urn]["op"] == "same" or stack == "lab"
