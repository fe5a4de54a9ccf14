"""`init --access`: a project of runs for one member of a team."""

import json
from pathlib import Path
from typing import Any

from trainyard.client.connection.kubeconfig import kubeconfig
from trainyard.client.project.scaffold import scaffold
from trainyard.client.system.files import write_private
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import load_stack
from trainyard.spec.project import Project
from trainyard.spec.values import name_problem

_KUBECONFIG = ".trainyard/kubeconfig"
_STACK = """\
config:
  trainyard:cluster:
    kubeconfig: {kubeconfig}
    namespace: "{team}"
    member: "{person}"
  trainyard:runs:
    hello: {{framework: batch, image: debian, command: echo hello, wait: finished}}
"""


def make_member_project(folder: Path, access: Path) -> tuple[str, bool]:
    """Creates a member's project from an access file, and returns the stack's name and whether the project is new.

    If the folder holds that member's project already, only the credentials are replaced.
    """
    person, team, config = _read(access)
    if is_new := not _belongs_to(folder, person, team):
        scaffold(
            folder, {f"stacks/Pulumi.{person}.yaml": _STACK.format(kubeconfig=_KUBECONFIG, team=team, person=person)}
        )
    write_private(folder / _KUBECONFIG, json.dumps(config, indent=2))
    return person, is_new


def _belongs_to(folder: Path, person: str, team: str) -> bool:
    project = Project(folder)
    clusters = (
        load_stack(project.stack_file(name), only_platform=True).platform.cluster for name in project.stack_names()
    )
    return any((each.member, each.namespace, each.kubeconfig) == (person, team, _KUBECONFIG) for each in clusters)


def _read(file: Path) -> tuple[str, str, dict[str, Any]]:
    """Returns the person, team and kubeconfig. It keeps only known fields, since a kubeconfig can run programs."""
    unusable = TrainyardError(f"{file} is not a file from `trainyard access grant`, or is damaged. Ask for a new one.")
    try:
        given = json.loads(file.read_bytes())
        (cluster,), (user,), (context,) = given["clusters"], given["users"], given["contexts"]
        person, team, token = user["name"], context["context"]["namespace"], user["user"]["token"]
        server = {key: cluster["cluster"][key] for key in ("server", "certificate-authority-data")}
    except OSError as error:
        raise TrainyardError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise unusable from None
    if not all(isinstance(each, str) and each for each in (person, team, token, *server.values())):
        raise unusable
    if name_problem(person) or name_problem(team):
        raise unusable
    return person, team, kubeconfig(team, server, person, {"token": token}, team)
