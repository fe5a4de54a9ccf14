"""Reads the examples out of the manual, and follows them."""

import re

import yaml

from tests.workspace import CHECKOUT


def block(page, language, holding=""):
    blocks = re.findall(rf"(?s)```{language}\n(.*?)```", (CHECKOUT / page).read_text())
    return next(each for each in blocks if holding in each)


def filled(commands, placeholders):
    for placeholder, value in placeholders.items():
        assert placeholder in commands
        commands = commands.replace(placeholder, str(value))
    return commands


def follow_first_run(project, stack):
    page = "docs/first-run.md"
    project.write("bert/train.py", block(page, "python"))
    project.declare("runs", stack, **yaml.safe_load(block(page, "yaml"))["config"]["trainyard:runs"])
    said = project.run("bash", "-ec", filled(block(page, "sh"), {"pulumi up": "pulumi up --yes"}))
    assert ("ranks=2" in said, (project.root / "bert-1/total.pt").exists()) == (True, True), said
