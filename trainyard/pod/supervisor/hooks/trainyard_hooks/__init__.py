"""Fits the launchers of PyTorch, Accelerate, DeepSpeed and Lightning to the run's pods. It runs on Python 3.7 or later.

A launcher may be called from anywhere, such as a shell script or another tool. So its arguments are not rewritten in
the command. Each library is adjusted where it reads them, just after the run's own code has imported it.
"""

import os
import sys

if "TRAINYARD_GROUP" in os.environ and sys.version_info[:2] >= (3, 7):
    from .importing import install

    install()
    # Unbuffered, `print` writes its line's end apart, and another rank's text could come between.
    if int(os.environ.get("LOCAL_WORLD_SIZE") or 1) > 1:
        for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
            stream.reconfigure(line_buffering=True, write_through=False)
