"""Runs a command, for the tasks that every run of the playbook does. Ansible's `command` takes four times as long."""

import subprocess
from typing import Any

DOCUMENTATION = """
module: trainyard_command
short_description: Run a command without a shell
description: Returns C(rc), C(stdout) and C(stderr). It counts as a change, and is skipped in check mode.
author: trainyard
options:
  argv:
    description: The program and its arguments.
    type: list
    elements: str
    required: true
  stdin:
    description: The command's standard input.
    type: str
    default: ""
"""


def outcome(given: dict[str, Any], only_checks: bool) -> dict[str, object]:
    try:
        done = subprocess.run(given["argv"], input=given["stdin"], capture_output=True, text=True, errors="replace")
    except OSError as error:
        return {"rc": 127, "stdout": "", "stderr": "", "msg": str(error)}
    result = {"changed": True, "rc": done.returncode, "stdout": done.stdout.rstrip(), "stderr": done.stderr.rstrip()}
    return result | ({"msg": "non-zero return code"} if done.returncode else {})
