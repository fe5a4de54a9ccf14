"""Keeps `--help` from showing `<bool>` after a plain flag, as if the flag took a value."""

from typing import Any

from typer.core import TyperGroup


class PlainFlags(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_types(self, ctx)
        return super().parse_args(ctx, args)


def _hide_types(command: Any, ctx: Any) -> None:
    for flag in (each for each in command.get_params(ctx) if getattr(each, "is_flag", False)):
        flag.metavar = ""
    for below in getattr(command, "commands", {}).values():
        _hide_types(below, ctx)
