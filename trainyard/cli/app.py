"""Puts the verbs together."""

import sys

import typer

from trainyard.cli import build, check, init, lab, logs, render, rerun, setup, status, stop
from trainyard.errors import TrainyardError
from trainyard.spec.problems import StackError

app = typer.Typer(
    help="From bare Linux hosts to finished training runs. `pulumi up` builds; these commands help.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for verb in (check.check, render.render, status.status, logs.logs, stop.stop, rerun.rerun, build.build, init.init):
    app.command()(verb)
app.command(hidden=True)(setup.setup)
app.add_typer(lab.app, name="lab")


def main() -> None:
    try:
        app(prog_name="trainyard")
    except TrainyardError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, StackError) else 1)
