"""A run's `command` and `setup` as the words that a container starts with."""

import re

from trainyard.launcher import under
from trainyard.spec.launch import launch_of, split_installation
from trainyard.spec.run import RunSpec
from trainyard.spec.values import seconds_of

_SHELL = re.compile(r"(.*/)?(ba|da|z)?sh|.*\.sh")
# The controller ends a hold. The pod's own limit is for when that is down.
_HOLD_MARGIN_SECONDS = 60


def words_of(command: str | list[str] | None) -> list[str]:
    return ["sh", "-c", command] if isinstance(command, str) else list(command or [])


def with_installation_as_setup(spec: RunSpec) -> RunSpec:
    """Several ranks that run `pip install` at once would spoil each other's files."""
    halves = split_installation(spec.command) if spec.launch == "per-gpu" else None
    if halves is None:
        return spec
    setup = f"{_checked(spec.setup)}\n{halves[0]}" if spec.setup else halves[0]
    return spec.model_copy(update={"setup": setup, "command": halves[1]})


def after_setup(setup: str | None, words: list[str]) -> list[str]:
    """In one shell, so that what `setup` exports reaches the command."""
    return ["sh", "-c", f'set -e\n{_checked(setup)}\nexec "$@"', "setup", *words] if setup else words


def _checked(setup: str) -> str:
    """`set -e` alone lets `a && b` fail unnoticed."""
    return f'{setup}\nstatus=$?; [ "$status" = 0 ] || exit "$status"'


def started(spec: RunSpec, words: list[str]) -> list[str]:
    """A plain program is left alone: it gets SIGTERM by itself, and its image need have no shell."""
    has_shell = spec.setup or any(_SHELL.fullmatch(each[0]) for each in (words, words_of(spec.command)) if each)
    words = after_setup(spec.setup, words)
    if spec.hold_on_failure:
        return under("supervise", str(seconds_of(spec.hold_on_failure) + _HOLD_MARGIN_SECONDS), *words)
    return under("supervise", "0", *words) if has_shell and launch_of(spec) != "none" else words


def literal(text: str) -> str:
    """Kubernetes expands `$(NAME)` and turns `$$` into `$`, in commands and in variables."""
    return re.sub(r"\$(?=[$(])", "$$", text) if "$" in text else text
