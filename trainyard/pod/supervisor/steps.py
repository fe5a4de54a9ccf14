"""The verbs that trainyard puts in front of single commands in a run's `command` and `setup`."""

import json
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from trainyard.pod.api import Plan
from trainyard.pod.supervisor.group import add_hooks
from trainyard.pod.volumes.written import SHARED

_START_RANKS = "import sys; del sys.path[0]; import trainyard_hooks.torchrun as t; t.start_given_ranks()"


def exec_command(words: list[str]) -> NoReturn:
    """Replaces this process with the command. Exits with status 127 if that fails."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(words[0], words)
    except OSError as error:
        print(f"{words[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


def start_launcher(words: list[str]) -> NoReturn:
    """Executes the command with the hooks added again, since an earlier step may have replaced PYTHONPATH."""
    add_hooks()
    exec_command(words)


def start_ranks(python: str, words: list[str]) -> NoReturn:
    """Starts the words once for each of the pod's ranks, with the torchrun of that Python."""
    group = json.loads(os.environ["TRAINYARD_GROUP"])
    if "TRAINYARD_IS_RANK" in os.environ or not (group["size"] > group["pods"] or group["elastic"]):
        start_launcher(words)
    os.environ["TRAINYARD_RANK_WORDS"] = json.dumps(words)
    start_launcher([python, "-c", _START_RANKS])


def run_with_lock(plan: Plan, words: list[str], may_exist: bool) -> int:
    """Runs a command that may write in the working folder, while no other pod of the run does.

    `git clone` and `mkdir` fail if their result is there. With `may_exist`, that is no failure.
    """
    import subprocess
    from contextlib import nullcontext

    from trainyard.pod.supervisor.lock import with_lock

    kept, code = Path(plan["folder"], "kept"), Path(plan["folder"], "code")
    options = {"stderr": subprocess.PIPE, "env": os.environ | {"LANGUAGE": "C"}} if may_exist else {}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    is_shared = code.is_dir() and code.samefile(kept / SHARED)
    with with_lock(kept / ".turn") if is_shared else nullcontext():
        try:
            done = subprocess.run(words, close_fds=False, **options)  # type: ignore[call-overload]
        except OSError as error:
            print(f"{words[0]}: {error.strerror}", file=sys.stderr)
            return 127
    errors: bytes = done.stderr or b""
    if done.returncode and errors and all(b"exists" in line for line in errors.splitlines()):
        return 0
    sys.stderr.buffer.write(errors)
    status: int = done.returncode
    return status if status >= 0 else 128 - status


def keep_now(plan: Plan) -> int:
    """Saves an MPI worker's files before its launcher ends the run, and prints what could not be kept."""
    from trainyard.pod.supervisor.working_folder import FolderSync

    dropped = FolderSync(plan).save() if plan.get("keeps") else ""
    print(dropped, end="\n" * bool(dropped))
    return 0
