"""Code that runs before the program in each Python that this process starts."""

import os
import tempfile
from pathlib import Path

# Runs the `sitecustomize` that this one hides: an earlier hook, or the image's own.
_NEXT_HOOK = """
import importlib.machinery, importlib.util, os, sys
sys.path.remove(os.path.dirname(__file__))
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
"""


def add_hook(code: str) -> None:
    """Makes every Python that this process starts run `code` first, as a `sitecustomize` module on PYTHONPATH."""
    folder = tempfile.mkdtemp(prefix="trainyard-", dir="/dev/shm")
    Path(folder, "sitecustomize.py").write_text(code + _NEXT_HOOK)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
