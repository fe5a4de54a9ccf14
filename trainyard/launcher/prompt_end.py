"""On its way out, a rank that has raised may wait for the others, which wait for it: in OneFlow for ever."""

import os
import tempfile
from pathlib import Path

# The alarm is for a wait that begins when Python is gone.
_SITE_CUSTOMIZE = """
import faulthandler, importlib.machinery, importlib.util, os, signal, sys
def report(*error, earlier=sys.excepthook):
    earlier(*error)
    if not (sys.flags.interactive or hasattr(sys, "ps1")):
        faulthandler.dump_traceback_later(20, exit=True, file=os.open(os.devnull, os.O_WRONLY))
        signal.alarm(21)
sys.excepthook = report
sys.path.remove(os.path.dirname(__file__))
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
"""


def end_promptly() -> None:
    """For the Pythons that this process starts."""
    folder = tempfile.mkdtemp(prefix="trainyard-", dir="/dev/shm")
    Path(folder, "sitecustomize.py").write_text(_SITE_CUSTOMIZE)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
