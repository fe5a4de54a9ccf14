"""Turns the shell scripts and Python programs in `trainyard.pod` into container commands.

Their text is embedded in the job object, so an image needs nothing of trainyard's. The programs that start a
framework's ranks run on the image's Python, which may be 3.7.
"""

import ast
import functools
from pathlib import Path

from trainyard.spec.project import PACKAGE

_FUTURE = "from __future__ import annotations"


@functools.cache
def script_text(name: str) -> str:
    """Returns a script from `pod/shell` without comments and indentation, since every pod carries its text."""
    lines = (line.strip() for line in (PACKAGE / f"pod/shell/{name}.sh").read_text().splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("# "))


def shell_command(name: str, *words: str) -> list[str]:
    """Returns the command that runs the named shell script with these arguments."""
    return ["sh", "-c", script_text(name), name, *words]


def python_command(name: str, *words: str, interpreter: str = "/opt/conda/bin/python") -> list[str]:
    """Returns the command that runs the named Python program with these arguments."""
    return [interpreter, "-Iu", "-c", program_text(name), *words]


@functools.cache
def program_text(name: str) -> str:
    """Returns the named module as one program, with the trainyard modules that it imports in place of the imports.

    Comments and docstrings are dropped, so that they do not make users' job objects larger.
    """
    done: set[Path] = set()

    def statements(file: Path) -> list[str]:
        done.add(file)
        found = []
        for node in _without_docstrings(ast.parse(file.read_text())).body:
            if isinstance(node, ast.ImportFrom) and str(node.module).startswith("trainyard."):
                other = PACKAGE.parent / f"{str(node.module).replace('.', '/')}.py"
                found += [] if other in done else statements(other)
            else:
                found.append(ast.unparse(node))
        return found

    # A `from __future__` must come first, and only there.
    found = statements(next(PACKAGE.glob(f"pod/*/{name}.py")))
    return "\n".join([*({_FUTURE} & set(found)), *(each for each in found if each != _FUTURE)])


def _without_docstrings(module: ast.Module) -> ast.Module:
    """Removes, in place, the docstrings of the module and of its classes, functions and attributes."""
    module.body = [each for each in module.body if not _is_docstring(each)]
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [each for each in node.body if not _is_docstring(each)] or [ast.Pass()]
    return module


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
