"""In the pod: POSIX shell scripts and Python programs, around a run's command or in trainyard's own containers.

They stand in the job object itself, so an image needs nothing of trainyard's.
Those that start a framework's ranks run on the image's Python, which may be 3.7.
"""

import ast
import functools
from pathlib import Path

from trainyard.spec.project import PACKAGE

_FUTURE = "from __future__ import annotations"


@functools.cache
def script_text(name: str) -> str:
    """Without comments and indentation, since every pod carries it."""
    lines = (line.strip() for line in (PACKAGE / f"pod/shell/{name}.sh").read_text().splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("# "))


def shell_command(name: str, *words: str) -> list[str]:
    return ["sh", "-c", script_text(name), name, *words]


def python_command(name: str, *words: str, interpreter: str = "/opt/conda/bin/python") -> list[str]:
    return [interpreter, "-Iu", "-c", program_text(name), *words]


@functools.cache
def program_text(name: str) -> str:
    """The module as one text, with those that it imports from this package in place of the imports."""
    done: set[Path] = set()

    def statements(file: Path) -> list[str]:
        done.add(file)
        found = []
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ImportFrom) and str(node.module).startswith("trainyard."):
                other = PACKAGE.parent / f"{str(node.module).replace('.', '/')}.py"
                found += [] if other in done else statements(other)
            elif not isinstance(node, ast.Expr):  # a docstring
                found.append(ast.unparse(node))
        return found

    # A `from __future__` must come first, and only there.
    found = statements(next(PACKAGE.glob(f"pod/*/{name}.py")))
    return "\n".join([*({_FUTURE} & set(found)), *(each for each in found if each != _FUTURE)])
