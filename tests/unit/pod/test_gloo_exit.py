"""A thread that still has work when the script ends stands in for Gloo's."""

import os
import subprocess
import sys

from trainyard.pod.supervisor.group import HOOKS

PROGRAM = """
import os, threading, types
from trainyard_hooks import reporting
reporting.tell = lambda *_: None
reporting._GLOO_SECONDS = 2
reporting.report_group(types.SimpleNamespace(init_process_group=print, is_initialized=lambda: True))
late = threading.Timer(0.2, os.write, [1, b"finished"])
late.daemon = True
late.start()
"""


def test_threads_get_to_finish_if_the_group_was_not_destroyed():
    environment = os.environ | {"PYTHONPATH": str(HOOKS), "TRAINYARD_GROUP": "{}"}
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, timeout=30)
    assert said == b"finished"
