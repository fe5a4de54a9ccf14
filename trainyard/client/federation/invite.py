"""`trainyard invite` and `accept`: issues invitations from the coordinator's stack, and stores them in a site's."""

import json
import secrets
from pathlib import Path

from trainyard.client.hosts.secrets import decrypt
from trainyard.client.lab.record import Lab
from trainyard.client.lab.settings import with_lab_settings
from trainyard.client.system.commands import run
from trainyard.common.errors import TrainyardError
from trainyard.coordinator.keys import invitation_for
from trainyard.pod.federation.invitation import INVITATION_PREFIX, Invitation, invitation_in
from trainyard.spec.federation import COORDINATOR, Coordinate
from trainyard.spec.loading.problems import suggestion
from trainyard.spec.loading.sections import Sections
from trainyard.spec.loading.stack import Stack
from trainyard.spec.rules.federation import coordinator_settings, join_settings_of
from trainyard.spec.secret import Secret


def _only(names: list[str], wanted: str | None, stack: Stack, what: str) -> str:
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    if not names:
        raise TrainyardError(f"The stack {stack.name} has no run that {what}. Declare one under `federation`.")
    raise TrainyardError(f"In the stack {stack.name}, choose with --run the one that {what}: {', '.join(names)}.")


def coordinator_in(stack: Stack, wanted: str | None) -> tuple[str, Coordinate]:
    """Returns the name and settings of the stack's coordinator run. `wanted` chooses among several."""
    runs = stack.runs.items()
    found = {
        name: own
        for name, each in runs
        if (own := coordinator_settings(each.spec)) and each.spec.command == COORDINATOR
    }
    return (name := _only(list(found), wanted, stack, "coordinates")), found[name]


def participant_in(stack: Stack, wanted: str | None) -> str:
    """Returns the name of the stack's run that joins a federation. `wanted` chooses among several."""
    return _only([name for name, each in stack.runs.items() if join_settings_of(each.spec)], wanted, stack, "joins")


def require_invited(settings: Coordinate, site: str) -> None:
    """Raises unless the site is among the coordinator's `sites`."""
    if site not in settings.sites:
        raise TrainyardError(f"{site!r} is not among the coordinator's `sites`. {suggestion(site, settings.sites)}")


def address_of(stack: Stack, settings: Coordinate) -> str:
    """Returns the coordinator's HOST:PORT, with the name of a declared host replaced by its address."""
    host, _, port = settings.address.rpartition(":")
    if host not in (platform := stack.platform).hosts:
        return settings.address
    if platform.cluster.lab:
        platform = with_lab_settings(platform, Lab.of(stack.project, stack.name), stack.name)
    return f"{platform.hosts[host].address}:{port}"


def issue(stack: Stack, run_name: str | None, site: str) -> Invitation:
    """Returns the site's invitation. If the coordinator has no key yet, stores a new one in the stack file."""
    name, settings = coordinator_in(stack, run_name)
    require_invited(settings, site)
    address = address_of(stack, settings)
    if settings.key:
        return invitation_for(decrypt(stack, settings.key), site, address)
    _store(stack, name, "coordinate.key", key := secrets.token_urlsafe(32))
    return invitation_for(key, site, address)


def accept(stack: Stack, run_name: str | None, invitation: Invitation) -> str:
    """Stores the invitation as a secret in the site's stack file, and returns a message for the user."""
    name = participant_in(stack, run_name)
    join = join_settings_of(stack.runs[name].spec)
    if not (join and join.invitation and _is_same(stack, join.invitation, invitation)):
        _store(stack, name, "join.invitation", invitation.text())
    return f"{name} joins {invitation.address} as {invitation.site}, with the next `pulumi up -s {stack.name}`."


def _is_same(stack: Stack, stored: Secret, new: Invitation) -> bool:
    """Compares two invitations without their CA certificates, which are signed anew each time.

    Equal tokens already show that both come from the same key.
    """
    try:
        return invitation_in(decrypt(stack, stored))._replace(authority=new.authority) == new
    except ValueError:
        return False


def read_invitation(given: str) -> Invitation:
    """Parses an invitation that is given as a file's path or as the text itself."""
    try:
        return invitation_in(given if given.startswith(INVITATION_PREFIX) else Path(given).read_text("utf-8"))
    except OSError as error:
        raise TrainyardError(f"Cannot read the invitation's file: {error.strerror}.") from None
    except ValueError as error:
        raise TrainyardError(f"That file is not an invitation: {error}. Ask the coordinator for it again.") from None


def _store(stack: Stack, name: str, key: str, value: str) -> None:
    sections = Sections(stack.project.stack_file(stack.name), stack.project)
    if "federation" not in sections.data["runs"].get(name, {}) or sections.is_included(("runs", name)):
        raise TrainyardError(
            f"{name} needs an entry of its own in the stack file, with `federation`, to hold a secret."
        )
    root, path = stack.project.root, f"trainyard:runs[{json.dumps(name)}].federation.{key}"
    known = json.loads(run("pulumi", "stack", "ls", "--json", cwd=root))
    if stack.name not in (each["name"].rpartition("/")[2] for each in known):
        run("pulumi", "stack", "init", "--no-select", stack.name, cwd=root)
    run("pulumi", "config", "set", f"--stack={stack.name}", "--secret", "--path", path, cwd=root, stdin=value)
