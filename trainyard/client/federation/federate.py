"""`trainyard federate`: brings up a coordinator and its sites, for someone who owns them all."""

import subprocess

from trainyard.client.federation.invite import (
    accept,
    address_of,
    coordinator_in,
    issue,
    participant_in,
)
from trainyard.client.lab.commands import start_lab
from trainyard.client.lab.link import allow_port
from trainyard.client.lab.record import Lab
from trainyard.client.system.progress import Report
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import Stack, load_without_invitations
from trainyard.spec.project import Project


def bring_up_federation(
    project: Project, hub_name: str, run_name: str | None, is_confirmed: bool, report: Report
) -> None:
    """Invites each site that has a stack of its name in the project, then runs `pulumi up` on all the stacks.

    The coordinator's stack comes first. Sites with no stack in the project are left to their owners.
    """
    hub = load_without_invitations(project, hub_name)
    coordinator, settings = coordinator_in(hub, run_name)
    sites = [load_without_invitations(project, name) for name in settings.sites if name in project.stack_names()]
    if not sites:
        raise TrainyardError(
            f"No stack is named as one of the `sites`, such as stacks/Pulumi.{settings.sites[0]}.yaml."
        )
    for stack, name in [(hub, coordinator), *((site, participant_in(site, None)) for site in sites)]:
        if stack.runs[name].spec.wait == "finished":
            raise TrainyardError(f"{name} in {stack.name} cannot finish before the others start. Remove its `wait`.")
    stacks = {stack.name: stack for stack in (hub, *sites)}
    for stack in (stack for stack in stacks.values() if stack.platform.cluster.lab):
        start_lab(stack, report)
        if hub.platform.cluster.lab and stack.name != hub.name:
            allow_port(_lab_of(stack), _lab_of(hub), address_of(hub, settings))
    for site in sites:  # the stacks are reloaded, since the previous iteration may have stored a secret
        invitation = issue(load_without_invitations(project, hub_name), coordinator, site.name)
        accept(load_without_invitations(project, site.name), None, invitation)
    for name in stacks:
        words = ["pulumi", "up", f"--stack={name}", *(["--yes"] if is_confirmed else [])]
        if subprocess.run(words, cwd=project.root, check=False).returncode:
            raise TrainyardError(
                f"The stack {name} did not come up. Earlier stacks go on. Correct it, and run this again."
            )
    for name in (name for name in settings.sites if name not in stacks):
        report(f"{name} has no stack here. `trainyard invite {name} -s {hub_name}` writes its invitation.")


def _lab_of(stack: Stack) -> Lab:
    return Lab.of(stack.project, stack.name)
