"""Runs other programs, with a timeout and with errors that a user can act on."""

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from trainyard.client.system.orphans import cancelled, kill_descendants
from trainyard.common.errors import TrainyardError

# `su` without a dash, and cron, leave the sbin folders off PATH.
_SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/sbin", "/sbin")
_LINES_SHOWN = 20


class CommandError(TrainyardError):
    """A program failed. The message ends with a command to paste."""


def find_program(name: str) -> str | None:
    """Returns the path of a program on PATH or in the sbin folders, or None."""
    return shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", os.defpath), *_SYSTEM_FOLDERS]))


def run(
    *words: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    timeout: float = 120,
) -> str:
    """Runs a program and returns its standard output. `env` adds to this process's environment."""
    command = [str(word) for word in words]
    program = find_program(command[0])
    if program is None:
        raise CommandError(f"`{command[0]}` is not installed. Run scripts/setup as root to install it.")
    to_paste = (f"cd {shlex.quote(str(cwd))} && " if cwd else "") + shlex.join(command)
    with subprocess.Popen(
        [program, *command[1:]],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        output = _communicate(process, stdin, timeout)
    if output is None:
        cause = "was interrupted" if cancelled.is_set() else f"did not end within {timeout:.0f} s"
        raise CommandError(f"This command {cause}:\n  {to_paste}")
    if process.returncode != 0:
        last_lines = "\n".join("".join(output).strip().splitlines()[-_LINES_SHOWN:])
        raise CommandError(f"{last_lines}\nThis command ended with status {process.returncode}:\n  {to_paste}")
    return output[0]


def _communicate(process: "subprocess.Popen[str]", stdin: str | None, timeout: float) -> tuple[str, str] | None:
    """Returns stdout and stderr. On a timeout or Ctrl-C, kills the process and its descendants and returns None."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return process.communicate(stdin, timeout=1)
        except subprocess.TimeoutExpired:
            stdin = None  # it may be given only once
        if cancelled.is_set() or time.monotonic() > deadline:
            kill_descendants(process.pid)
            process.kill()
            return None


def run_detached(*words: str | Path, log: Path, env: Mapping[str, str] | None = None) -> None:
    """Runs a program that leaves a daemon behind, which must hold neither our pipes nor Pulumi's secrets."""
    command = [find_program(str(words[0])) or str(words[0]), *map(str, words[1:])]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")}
    with log.open("w") as output:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**inherited, **(env or {})},
            cwd="/",
            start_new_session=True,
            timeout=120,
        )
    if done.returncode != 0:
        raise CommandError(
            f"{log.read_text()}This command ended with status {done.returncode}:\n  {shlex.join(command)}"
        )
