"""Puts the verbs together."""

import sys
from collections.abc import Callable

import typer

from trainyard.cli import access, data, lab
from trainyard.cli.accept import accept
from trainyard.cli.build import build
from trainyard.cli.bundle import bundle
from trainyard.cli.check import check
from trainyard.cli.compare import compare
from trainyard.cli.dashboard import dashboard
from trainyard.cli.demo import demo
from trainyard.cli.dev import dev
from trainyard.cli.doctor import doctor
from trainyard.cli.examples import epilog
from trainyard.cli.federate import federate
from trainyard.cli.flags import PlainFlags
from trainyard.cli.forward import forward
from trainyard.cli.get import get
from trainyard.cli.import_ import import_manifest
from trainyard.cli.init import init
from trainyard.cli.invite import invite
from trainyard.cli.join import join
from trainyard.cli.logs import logs
from trainyard.cli.map import map_runs
from trainyard.cli.render import render
from trainyard.cli.repair import repair
from trainyard.cli.rerun import rerun
from trainyard.cli.run import RunCommand, run
from trainyard.cli.schema import schema
from trainyard.cli.setup import setup
from trainyard.cli.shell import shell
from trainyard.cli.status import status
from trainyard.cli.stop import stop
from trainyard.cli.tensorboard import tensorboard
from trainyard.cli.usage import usage
from trainyard.cli.why import why
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.problems import StackError

app = typer.Typer(
    help="Check stack files, and observe and control training runs. `pulumi up` builds the cluster and submits runs.",
    cls=PlainFlags,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, dict[str, Callable[..., None]]] = {
    "Stack files": {"check": check, "render": render, "import": import_manifest, "schema": schema},
    "Observe": {
        "dashboard": dashboard,
        "status": status,
        "logs": logs,
        "why": why,
        "compare": compare,
        "usage": usage,
        "map": map_runs,
        "tensorboard": tensorboard,
    },
    "Work": {"run": run, "dev": dev},
    "Act on a run": {"stop": stop, "rerun": rerun, "shell": shell, "forward": forward, "get": get},
    "Hosts": {"doctor": doctor, "repair": repair},
    "Federation": {"invite": invite, "accept": accept, "federate": federate, "join": join},
    "Project": {"init": init, "build": build, "bundle": bundle},
}
for panel, verbs in _PANELS.items():
    for name, verb in verbs.items():
        app.command(name, cls=RunCommand if verb is run else None, rich_help_panel=panel, epilog=epilog(name))(verb)
app.command(hidden=True)(setup)
app.command(hidden=True)(demo)
app.add_typer(data.app, name="data", rich_help_panel="Volumes", epilog=epilog("data"))
app.add_typer(access.app, name="access", rich_help_panel="Project", epilog=epilog("access"))
app.add_typer(lab.app, name="lab", rich_help_panel="Project", epilog=epilog("lab"))


def run_verb() -> None:
    """Runs the command line's verb, and prints its error with no traceback."""
    try:
        app(prog_name="trainyard")
    except TrainyardError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, StackError) else 1)
