"""Ranks of one pod share its log, and a result must not take up another rank's text."""

import os
import subprocess
import sys

import pytest

from tests.workspace import CHECKOUT
from trainyard.pod.supervisor.group import HOOKS

# The plain write stands for another rank, at the moment between a line's text and its end.
PRINTS = "import os, sys; sys.stdout.write('loss=1'); os.write(1, b'other\\n'); print(); os._exit(0)"
BY_STARTER = f"""
import sys
from trainyard.pod.ranks.processes import run_ranks
run_ranks({{"cores": 1}}, [sys.executable, "-c", {PRINTS!r}], 0, 2, [{{}}, {{}}])
"""
BY_TORCHRUN = {"PYTHONPATH": str(HOOKS), "TRAINYARD_GROUP": "{}", "LOCAL_WORLD_SIZE": "2"}


@pytest.mark.parametrize(("program", "variables"), [(PRINTS, BY_TORCHRUN), (BY_STARTER, {})], ids=["torch", "starter"])
def test_a_line_is_written_at_once(program, variables):
    environment = os.environ | variables | {"PYTHONUNBUFFERED": "1"}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT, env=environment, timeout=30)
    assert set(said.splitlines()) == {b"loss=1", b"other"}
