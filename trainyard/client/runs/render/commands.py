"""A run's `command` and `setup` as the words that a container starts with."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator

from trainyard.client.runs.render.strict_shell import strict_edits, strict_start
from trainyard.pod.api import SUPERVISOR
from trainyard.spec.derive.command_text import CommandText, command_text, text_of
from trainyard.spec.derive.launch import launch_of, uses_torchrun
from trainyard.spec.derive.programs import Kind, Step
from trainyard.spec.derive.roles import pod_counts
from trainyard.spec.derive.shell import Edit, between, edited
from trainyard.spec.derive.variables import PER_RANK
from trainyard.spec.frameworks import FRAMEWORKS
from trainyard.spec.run import RunSpec

Starter = Callable[[str], list[str]]
"""Takes a Python interpreter, and gives the words that go in front of a command to start it for each rank."""

_BASH = [SUPERVISOR, "bash"]
_PYTHON = "python3"


def supervised(spec: RunSpec, words: list[str], more_setup: CommandText | None = None) -> list[str]:
    """Returns the command with the supervisor and `setup` before it. One shell runs both, so exports carry over."""
    setups = [each for each in (spec.setup and text_of(spec.setup), more_setup) if each]
    if setups:
        texts = [edited(each.text, [*strict_edits(each), *_locking_edits(spec, each.steps)]) for each in setups]
        return [
            SUPERVISOR,
            "shell",
            "\n".join([strict_start(setups[0]) + "\n".join(texts), 'exec "$@"']),
            "setup",
            *words,
        ]
    if not (words and (spec.defaults or spec.hold_on_failure)):
        return words
    return [SUPERVISOR, "shell", *words[2:]] if words[:2] == _BASH else [SUPERVISOR, "run", *words]


def command_words(spec: RunSpec, starter: Starter | None = None, steps: list[Step] | None = None) -> list[str]:
    """Returns the command, with the starter in front of those steps. With no steps, it starts the whole command."""
    if not (spec.defaults and spec.command):
        return ["sh", "-c", spec.command] if isinstance(spec.command, str) else list(spec.command or [])
    command, steps = command_text(spec), steps or []
    work = command.of_kind(Kind.RANK, Kind.LAUNCHER, Kind.SCRIPT, Kind.UNKNOWN)
    before = [step for step in command.of_kind(Kind.ORDINARY) if work and step.call.start < work[-1].call.start]
    edits = [*strict_edits(command), *_locking_edits(spec, before)]
    if uses_torchrun(spec) and command.needs_shell and launch_of(spec) != "none":
        edits += [_in_front(step, [SUPERVISOR, "launcher"]) for step in command.of_kind(Kind.LAUNCHER)]
    started = [_starter_edit(spec, command, step, starter) for step in steps] if starter else []
    # A rank's own shell sees only the variables that are exported.
    words = _words(command, [*edits, *started], "set -a; " if any(end > start for start, end, _ in started) else "")
    return [*starter(_PYTHON), *words] if starter and not steps else words


def ranked_steps(spec: RunSpec) -> list[Step]:
    """Returns the steps that `per-gpu` starts for each rank: those known to train, or else all that might."""
    command = command_text(spec)
    return command.training or command.candidates


def before_training(spec: RunSpec) -> CommandText | None:
    """Returns what comes before the training command, for pods that get only their ranks from a launcher."""
    command, steps = command_text(spec), ranked_steps(spec)
    if not (steps and steps[0].call.start and steps[0].call.is_in_sequence):
        return None
    return text_of(f"set -a; {between(command.text, 0, steps[0].call.start)} :")


def _words(command: CommandText, edits: list[Edit], options: str) -> list[str]:
    text = edited(command.text, edits)
    if not command.needs_shell:
        return shlex.split(text)
    is_any_shell = command.shell in ((), ("sh", "-c"), ("/bin/sh", "-c"), ("sh", "-ec"))
    return [*(_BASH if is_any_shell else command.shell), strict_start(command) + options + text, *command.arguments]


def _in_front(step: Step, words: list[str]) -> Edit:
    return step.words[0].start, step.words[0].start, f"{shlex.join(words)} "


def _starter_edit(spec: RunSpec, command: CommandText, step: Step, starter: Starter) -> Edit:
    """Returns the edit that puts the starter in front of a training step.

    The pod's shell expands the step's variables, unless they differ by rank. Then each rank gets a shell of its own.
    """
    call, own = step.call, ["python"] if step.lacks_interpreter else []
    words = starter(step.interpreter or next(iter(own), _PYTHON))
    prefix = between(command.text, call.start, step.words[0].start)
    rest = between(command.text, step.words[0].start, call.redirections_end)
    is_remote = FRAMEWORKS[spec.framework].starter == "mpirun" and bool(prefix)  # mpirun passes no variables on
    if not command.needs_shell and is_remote:
        return call.start, call.start, f"{shlex.join(words)} env "
    if is_remote or _differs_by_rank(prefix):
        start, text = call.start, prefix + rest
    elif command.needs_shell and _differs_by_rank(rest):
        start, text = step.words[0].start, " ".join([*own, rest])
    else:
        return _in_front(step, [*words, *own])
    return start, call.redirections_end, f'{shlex.join([*words, *_BASH, text])} "$0" "$@"'


def _differs_by_rank(text: str) -> bool:
    return "$" in text and bool(PER_RANK.search(text[text.index("$") :]))


def _locking_edits(spec: RunSpec, steps: Iterable[Step]) -> Iterator[Edit]:
    """Yields edits that run steps under the supervisor's lock, or let them succeed if their result exists.

    The pods share their working folder, and a retry finds it as the previous try left it.
    """
    shares = bool(spec.code) and sum(pod_counts(spec).values()) > 1
    for step in (
        each for each in steps if spec.defaults and not (each.call.is_substituted or each.call.is_in_background)
    ):
        if step.kind is Kind.ORDINARY and step.fails_if_repeated:
            yield _in_front(step, [SUPERVISOR, "once"])
        elif shares and (step.writes_files or step.kind in (Kind.RANK, Kind.SCRIPT)) and not step.call.is_piped:
            yield _in_front(step, [SUPERVISOR, "turn"])


def escape_dollars(text: str) -> str:
    """Escapes text for a command or a variable, in which Kubernetes expands `$(NAME)` and turns `$$` into `$`."""
    return re.sub(r"\$(?=[$(])", "$$", text) if "$" in text else text
