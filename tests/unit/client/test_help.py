"""Help, completion, and the commands that the manual shows."""

import os
import re
import shlex
import subprocess
import sys
from typing import Any

import pytest
from typer.main import get_command

from tests.unit.conftest import HOSTS, Load
from tests.workspace import CHECKOUT
from trainyard.cli.app import app
from trainyard.cli.examples import EXAMPLES


def commands_in_the_manual() -> list[str]:
    pages = "\n".join(page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")])
    blocks = "\n".join(re.findall(r"(?s)```sh\n(.*?)```", pages))
    return sorted({*re.findall(r"`trainyard ([^`]+)`", pages), *re.findall(r"(?m)(?:^|/| )trainyard (\w.*)", blocks)})


@pytest.mark.parametrize(
    "line", [*commands_in_the_manual(), *(f"{verb} {words}" for verb, each in EXAMPLES.items() for words in each)]
)
def test_a_command_that_is_shown_has_its_verb_and_options(line: str) -> None:
    words = shlex.split(re.split(r" (?:--|[|>&#]+) ", line)[0])
    command: Any = get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    known = {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}
    assert {word.partition("=")[0] for word in words if re.match(r"--?\w", word)} <= known


@pytest.mark.parametrize(("typed", "offered"), [("logs b", "bert"), ("status -s ", "test"), ("tens", "tensorboard")])
def test_the_shell_completes(load: Load, typed: str, offered: str) -> None:
    load(HOSTS + "trainyard:runs: {bert: {job: pytorch_ddp}, gpt: {job: pytorch_ddp}}")
    asking = {"_TRAINYARD_COMPLETE": "complete_bash", "COMP_WORDS": f"trainyard {typed}"}
    asking["COMP_CWORD"] = str(len(typed.split(" ")))
    words = [sys.executable, "-m", "trainyard"]
    assert subprocess.check_output(words, env=os.environ | asking, text=True, timeout=60).split() == [offered]


def test_help_shows_no_value_after_a_plain_flag() -> None:
    said = subprocess.check_output([sys.executable, "-m", "trainyard", "logs", "--help"], text=True, timeout=60)
    assert re.search(r"--follow +-f +Keep", said), said


def test_check_finds_the_only_stack(load: Load) -> None:
    load(HOSTS)
    said = subprocess.check_output([sys.executable, "-m", "trainyard", "check"], text=True, timeout=60)
    assert said.startswith("stacks/Pulumi.test.yaml: no problems")


def test_help_has_examples_and_no_colour_in_a_pipe() -> None:
    said = subprocess.check_output([sys.executable, "-m", "trainyard", "init", "--help"], text=True, timeout=60)
    assert ("--host '192.0.2.[11:14]'" in said, "\x1b" in said) == (True, False)
