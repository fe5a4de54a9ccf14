"""A run's `command` and `setup` as the words that a container starts with."""

import re
import shlex

from trainyard.spec.run import RunSpec

_PYTHON = re.compile(r"(.*/)?python[\d.]*")
_SHELL_OPERATORS = re.compile(r"[;&|<>`\n]|\$\(")


def words_of(command: str | list[str]) -> list[str]:
    return ["sh", "-c", command] if isinstance(command, str) else list(command)


def python_of(command: str | list[str] | None) -> str | None:
    """The interpreter, if the command is `python SCRIPT` and nothing more."""
    if isinstance(command, str):
        try:
            command = None if _SHELL_OPERATORS.search(command.strip().replace("\\\n", "")) else shlex.split(command)
        except ValueError:
            return None
    if not command or not _PYTHON.fullmatch(command[0]):
        return None
    script = next((word for word in command[1:] if word not in ("-u", "-O", "-B")), "-")
    return None if script.startswith("-") else command[0]


def launch_of(spec: RunSpec) -> str:
    return spec.launch or ("per-gpu" if python_of(spec.command) else "per-node")


def after_setup(setup: str | None, words: list[str]) -> list[str]:
    """In one shell, so that what `setup` exports reaches the command."""
    if not setup:
        return words
    # `set -e` alone lets `a && b` fail unnoticed.
    script = f'set -e\n{setup}\nstatus=$?; [ "$status" = 0 ] || exit "$status"\nexec "$@"'
    return ["sh", "-c", script, "setup", *words]


def literal(text: str) -> str:
    """Kubernetes expands `$(NAME)` and turns `$$` into `$`, in commands and in variables."""
    return text.replace("$", "$$") if "$(" in text or "$$" in text else text
