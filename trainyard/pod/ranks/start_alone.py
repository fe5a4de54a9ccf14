"""start_alone wait|start COMMAND...: a pod's one process of TensorFlow, JAX or XGBoost.

TensorFlow's older images have Python 3.6.
"""

import os
import socket
import sys
import time
from contextlib import suppress

from trainyard.pod.ranks.prompt_exit import exit_on_exception

_NAME_SECONDS = 600


def await_name(host: str) -> None:
    """Waits for a host name to resolve. A pod has no DNS name until it runs, and XGBoost does not retry."""
    deadline = time.monotonic() + _NAME_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            socket.gethostbyname(host)
            return
        time.sleep(0.2)


if __name__ == "__main__":
    if sys.argv[1] == "wait" and os.environ.get("RANK", "0") != "0":
        await_name(os.environ["MASTER_ADDR"])
    exit_on_exception()
    os.execvp(sys.argv[2], sys.argv[2:])
