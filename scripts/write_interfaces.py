"""Prints the reference of the commands or of the Python API: `write_interfaces.py PAGE [--write]`."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from trainyard import spec
from trainyard.cli.app import app
from trainyard.cli.examples import EXAMPLES
from trainyard.spec.project import PACKAGE

DOCS = Path(__file__).resolve().parents[1] / "docs"
_MARK = "<!-- Written by scripts/write_interfaces.py. Edit the help texts and docstrings in the source. -->"


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield _MARK
    yield "This page lists every command with its options. `--help` after a command prints the same."
    panels: dict[str, list[tuple[str, Any]]] = {}
    for name, command in _subcommands(get_command(app)):
        panels.setdefault(command.rich_help_panel, []).append((name, command))
    for panel, commands in panels.items():
        yield f"## {panel}"
        for name, command in commands:
            yield from _command(name, command)


def _subcommands(command: Any) -> list[tuple[str, Any]]:
    return [(name, each) for name, each in getattr(command, "commands", {}).items() if not each.hidden]


def _command(name: str, command: Any) -> Iterator[str]:
    yield f"### trainyard {name}"
    yield command.help
    if name in EXAMPLES:
        yield "\n".join(["```sh", *(f"trainyard {name} {words}" for words in EXAMPLES[name]), "```"])
    if rows := [_row(each) for each in command.params if not each.hidden]:
        yield "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows])
    for below, each in _subcommands(command):
        yield from _command(f"{name} {below}", each)


def _row(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        shown = (parameter.metavar or parameter.name.upper()) + "..." * (parameter.nargs != 1)
        names = f"`{shown}`" if parameter.required else f"`[{shown}]`"
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
        names = ", ".join(f"`{each}{value}`" for each in (*parameter.opts, *parameter.secondary_opts))
    has_default = parameter.default and not getattr(parameter, "is_flag", False) and "Default" not in parameter.help
    meaning = parameter.help + (f" Default: {parameter.default}." if has_default else "")
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (names, meaning)) + " |"


def python_page() -> Iterator[str]:
    yield "# The Python API"
    yield _MARK
    yield (
        "This page lists the public names. [A stack in Python](python.md) shows how to use them. "
        "`**settings` stands for [the stack file's keys](stack-file.md), which that page explains."
    )
    yield "## trainyard.resources"
    for node in _public_resources():
        yield from _definition(node)
    yield "## trainyard.spec"
    yield "[Job modules](composing.md) describe runs with these classes."
    for name in spec.__all__:
        yield f"### {name}"
        yield inspect.cleandoc((model := getattr(spec, name)).__doc__)
        if model.model_fields:
            yield f"Its keywords are {', '.join(f'`{each}`' for each in model.model_fields)}."
        yield from _members(ast.parse(textwrap.dedent(inspect.getsource(model))).body[0], with_attributes=False)


def _public_resources() -> Iterator[ast.stmt]:
    """Reads the package as text, since importing one of its public names starts Pulumi's provider."""
    (for_type_checkers,) = (each for each in _statements("trainyard.resources.__init__") if isinstance(each, ast.If))
    for imported in (each for each in for_type_checkers.body if isinstance(each, ast.ImportFrom)):
        found = {getattr(each, "name", ""): each for each in _statements(str(imported.module))}
        yield from (found[alias.name] for alias in imported.names)


def _statements(module: str) -> list[ast.stmt]:
    return ast.parse((PACKAGE.parent / f"{module.replace('.', '/')}.py").read_text("utf-8")).body


def _definition(node: Any) -> Iterator[str]:
    yield f"### {node.name}"
    if isinstance(node, ast.FunctionDef):
        yield f"```python\n{_signature(node.name, node)}\n```"
    for start in (each for each in node.body if getattr(each, "name", "") == "__init__"):
        yield f"```python\n{_signature(node.name, start)}\n```"
    yield ast.get_docstring(node) or "It takes the keys that a host has in a stack file."
    if isinstance(node, ast.ClassDef):
        yield from _members(node, with_attributes=bool(ast.get_docstring(node)))


def _members(node: Any, with_attributes: bool) -> Iterator[str]:
    rows = []
    for each, following in zip(node.body, [*node.body[1:], None], strict=True):
        if isinstance(each, ast.FunctionDef) and not each.name.startswith("_") and (text := ast.get_docstring(each)):
            is_property = "property" in map(ast.unparse, each.decorator_list)
            shown = f"{each.name}: {_type(each.returns)}" if is_property else f"{each.name}()"
        elif with_attributes and isinstance(each, ast.AnnAssign) and isinstance(following, ast.Expr):
            shown, text = f"{ast.unparse(each.target)}: {_type(each.annotation)}", ast.literal_eval(following.value)
        else:
            continue
        if not shown.startswith("_"):
            rows.append(f"| `{shown.replace('|', 'or')}` | {' '.join(text.split())} |")
    if rows:
        yield "\n".join(["| Member | Meaning |", "|---|---|", *rows])


def _type(node: Any) -> str:
    return ast.unparse(node).replace("'", "")


def _signature(name: str, function: ast.FunctionDef) -> str:
    text = re.sub(r"(?<![=\w'])'([^']+)'", r"\1", ast.unparse(function.args)).removeprefix("self, ")
    parts = re.split(r", (?![^\[]*\])", re.sub(r"(?<=[^ ])=", " = ", text))
    arguments = "".join(["\n", *(f"    {each},\n" for each in parts)]) if text else ""
    return f"{name}({arguments})" + ("" if function.name == "__init__" else f" -> {_type(function.returns)}")


PAGES = {"commands": commands_page, "python-api": python_page}

if __name__ == "__main__":
    page = "\n\n".join(PAGES[sys.argv[1]]()) + "\n"
    if sys.argv[2:] == ["--write"]:
        (DOCS / f"{sys.argv[1]}.md").write_text(page, "utf-8")
    else:
        sys.stdout.write(page)
