"""Grants and revokes team access. Each member is a ServiceAccount, whose tokens expire or end with it."""

import json
from contextlib import suppress
from pathlib import Path

import yaml

from trainyard.client.connection.cluster import Connection
from trainyard.client.connection.kubeconfig import kubeconfig
from trainyard.client.hosts.ssh.tunnel import Tunnel
from trainyard.client.system.files import write_private
from trainyard.common.api.run import DOMAIN
from trainyard.common.api.team import QUEUE, members_namespace
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import LOCAL_QUEUE, SERVICE_ACCOUNT, Object
from trainyard.spec.loading.problems import suggestion
from trainyard.spec.loading.stack import Stack
from trainyard.spec.values import name_problem, seconds_of

_UNTIL = f"{DOMAIN}/until"
_MEMBER_LABEL = f"{DOMAIN}/member"
_SHORTEST, _LONGEST = 600, 366 * 86400  # the first is Kubernetes' own limit
_LONGEST_NAME = 24  # a member's name is the prefix of their runs' names


def grant(stack: Stack, person: str, team: str, duration: str, file: Path) -> str:
    """Makes a person a member of a team, and writes their kubeconfig to `file`. Returns when its token expires."""
    if problem := name_problem(person):
        raise TrainyardError(problem)
    if len(person) > _LONGEST_NAME or person == "default":
        raise TrainyardError(f"{person!r} cannot be a member's name. Use another, of up to {_LONGEST_NAME} characters.")
    seconds = _seconds(duration)
    _require_team(stack, team)
    kube = (connection := Connection.of(stack.name, stack.platform)).kube()
    if kube.get(LOCAL_QUEUE, QUEUE, team) is None:
        raise TrainyardError(f"The cluster has no team {team} yet. Run `pulumi up`.")
    labels = {_MEMBER_LABEL: person}
    account = kube.apply(SERVICE_ACCOUNT.new(person, members_namespace(team), metadata={"labels": labels}))
    issued = kube.issue_token(account, seconds)
    until: str = issued["expirationTimestamp"]
    latest = max(until, account["metadata"].get("annotations", {}).get(_UNTIL, ""))
    kube.merge(account, {"metadata": {"annotations": {_UNTIL: latest}}})
    write_private(file, json.dumps(_kubeconfig(connection, person, team, issued["token"]), indent=2))
    return until


def revoke(stack: Stack, person: str, team: str | None) -> list[str]:
    """Removes a person from one team, or from all teams if `team` is None. Returns the teams that they were in."""
    kube, found = Connection.of(stack.name, stack.platform).kube(), members(stack)
    teams = [name for name in found if person in found[name] and team in (None, name)]
    if not teams:
        known = {each for name in found for each in found[name] if team in (None, name)}
        raise TrainyardError(f"{person!r} has no access{f' to {team}' if team else ''}. {suggestion(person, known)}")
    for name in teams:
        kube.delete(SERVICE_ACCOUNT.new(person, members_namespace(name)))
    return teams


def members(stack: Stack) -> dict[str, dict[str, str]]:
    """Returns each team's members, with the time at which each member's last token expires."""
    kube = Connection.of(stack.name, stack.platform).kube()

    def members_of(team: str) -> dict[str, str]:
        accounts = (each["metadata"] for each in kube.find(SERVICE_ACCOUNT, members_namespace(team)))
        return {
            each["name"]: each.get("annotations", {}).get(_UNTIL, "")
            for each in accounts
            if _MEMBER_LABEL in each.get("labels", {})
        }

    return {team: members_of(team) for team in sorted(stack.platform.teams)}


def _seconds(duration: str) -> int:
    with suppress(ValueError):
        if _SHORTEST <= (seconds := seconds_of(duration)) <= _LONGEST:
            return seconds
    raise TrainyardError(f"Access cannot last {duration!r}. Give a time from 10m to 366d.")


def _require_team(stack: Stack, team: str) -> None:
    if team not in stack.platform.teams:
        advice = (
            suggestion(team, stack.platform.teams) if stack.platform.teams else "Declare it under `trainyard:teams`."
        )
        raise TrainyardError(f"The stack {stack.name} has no team {team!r}. {advice}")


def _kubeconfig(connection: Connection, person: str, team: str, token: str) -> Object:
    cluster = yaml.safe_load(connection.access.kubeconfig.read_text())["clusters"][0]["cluster"]
    tunnel = Tunnel.beside(connection.access.kubeconfig)
    for target, port in (tunnel.forwards if tunnel else {}).items():  # only this machine has the tunnel
        if cluster["server"].endswith(f":{port}"):
            cluster["server"] = f"https://{target}"
    return kubeconfig(team, cluster, person, {"token": token}, team)
