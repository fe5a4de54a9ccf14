"""A pod's ranks, as child processes. The first that fails ends the pod."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from typing import Any

from trainyard.pod.ranks.prompt_exit import exit_on_exception
from trainyard.pod.ranks.python_hook import add_hook

# Unbuffered, `print` writes its line's end apart, and another rank's text could come between.
_WHOLE_LINES = """
import sys
for stream in filter(None, (sys.stdout, sys.stderr)):
    stream.reconfigure(line_buffering=True, write_through=False)
"""


def cores(plan: dict[str, Any]) -> int:
    """Returns the number of cores that the pod requests, or else the number that this process may run on."""
    return int(plan["cores"] or len(os.sched_getaffinity(0)))


def start(words: list[str], variables: dict[str, object], stdin: int | None = None) -> subprocess.Popen[bytes]:
    """Starts a command with extra environment variables. Exits with status 127 if it cannot be started."""
    given = {name: str(value) for name, value in variables.items()}
    try:
        return subprocess.Popen(words, env=dict(os.environ, **given), stdin=stdin)
    except OSError as error:
        print(f"{words[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


def run_ranks(plan: dict[str, Any], words: list[str], first_rank: int, world_size: int, own: list[Any]) -> None:
    """Runs the command once for each rank. Returns when all have succeeded, and exits as soon as one fails.

    `own` holds the framework's variables for each rank.
    """
    if len(own) > 1:
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores(plan) // len(own))))
        add_hook(_WHOLE_LINES)
    exit_on_exception()
    children = {}
    for local, variables in enumerate(own):
        common = {"RANK": first_rank + local, "WORLD_SIZE": world_size}
        common.update(LOCAL_RANK=local, LOCAL_WORLD_SIZE=len(own))
        child = start(words, dict(common, **variables))
        children[child.pid] = child
    signal.signal(signal.SIGTERM, lambda *_: _terminate_ranks(list(children.values())))
    while children:
        pid, status = os.wait()
        children.pop(pid, None)
        if status:  # also of another child, such as a scheduler, for which the ranks would wait
            # The other ranks end with the container. If signalled, they would report failures of their own.
            sys.exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def _terminate_ranks(children: list[subprocess.Popen[bytes]]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for child in children:
        child.terminate()
    for child in children:
        child.wait()
    sys.exit(128 + signal.SIGTERM)
