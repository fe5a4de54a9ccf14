"""The shell scripts that a run's command calls, as far as they lie in its `code`."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from trainyard.pod.api import CODE
from trainyard.spec.derive.command_text import CommandText, command_text, text_of
from trainyard.spec.derive.programs import Kind, Step
from trainyard.spec.run import RunSpec

_LARGEST_FILE = 2**18
_DEEPEST = 3


def shipped_text(spec: RunSpec, code: Path | None, *steps: str) -> str | None:
    """Returns the text of the file that these paths lead to from the working folder, if it is in the run's code."""
    path = posixpath.normpath(posixpath.join(spec.workdir or CODE, *steps))
    if code is None or not path.startswith(f"{CODE}/"):
        return None
    try:
        file = code / path.removeprefix(f"{CODE}/")
        return file.read_text("utf-8-sig", "replace") if file.stat().st_size <= _LARGEST_FILE else None
    except OSError:
        return None


def called_scripts(spec: RunSpec, code: Path | None) -> list[tuple[str, CommandText]]:
    """Returns the working folder and the text of each script that the command calls, directly or through others."""

    def below(command: CommandText, folder: str, depth: int) -> Iterator[tuple[str, CommandText]]:
        for step in command.of_kind(Kind.SCRIPT, Kind.UNKNOWN) if depth < _DEEPEST else ():
            place = posixpath.join(folder, step.call.folder)
            if (text := _script_text(step, spec, code, place)) is not None:
                yield place, text_of(text)
                yield from below(text_of(text), place, depth + 1)

    return list(below(command_text(spec), ".", 0))


def _script_text(step: Step, spec: RunSpec, code: Path | None, folder: str) -> str | None:
    if step.kind is Kind.UNKNOWN:
        text = shipped_text(spec, code, folder, name) if "/" in (name := step.words[0].value or "") else None
        return text if text and text.startswith("#!") and text.partition("\n")[0].rstrip().endswith("sh") else None
    if any(word.text.startswith("-") and word.text.endswith("c") for word in step.words[1:2]):
        return step.target
    return shipped_text(spec, code, folder, step.target)


def training_in_scripts(spec: RunSpec, code: Path | None) -> list[Step]:
    """Returns the Python programs that a command starts only through shell scripts, with no launcher anywhere."""
    if spec.launch or not spec.defaults or command_text(spec).of_kind(Kind.RANK, Kind.LAUNCHER):
        return []
    scripts = [script for _, script in called_scripts(spec, code)]
    if any(script.of_kind(Kind.LAUNCHER) for script in scripts):
        return []
    return [step for script in scripts if script.of_kind(Kind.RANK) for step in script.training or script.candidates]


def program_in_scripts(spec: RunSpec, code: Path | None) -> str | None:
    """Returns the name by which the pod can know the one Python program that a shell script trains with."""
    steps = training_in_scripts(spec, code)
    is_plain = all(step.kind is Kind.RANK and not step.call.is_in_background for step in steps)
    names = {step.target for step in steps}
    return names.pop() if is_plain and len(names) == 1 and not set("$`") & set(*names) else None
