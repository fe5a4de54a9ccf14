"""Every Python in a PyTorch run's pod imports this first, whatever its version."""

import os
import sys

if sys.version_info[:2] >= (3, 7):  # noqa: UP036 (an image may have older ones for its tools)
    import importlib.machinery
    import importlib.util

    __import__("trainyard_hooks")
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]  # noqa: PTH120 (pathlib is slow)
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")  # the image's own
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
