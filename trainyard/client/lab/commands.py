"""`lab up` and `lab down`."""

from trainyard.client.lab.record import Lab
from trainyard.client.lab.settings import systems_of
from trainyard.client.lab.startup import bring_up
from trainyard.client.lab.teardown import remove
from trainyard.client.system.progress import Report
from trainyard.common.diagnose.gpus import gpus_text
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import Stack


def start_lab(stack: Stack, report: Report) -> str:
    """Starts the stack's lab, and returns a text with its hosts and how to log in."""
    if not stack.platform.cluster.lab:
        raise TrainyardError(f"The stack {stack.name} is no lab. Set `lab: true` under `trainyard:cluster`.")
    lab, gpus = (
        Lab.of(stack.project, stack.name),
        {name: host.gpus for name, host in sorted(stack.platform.hosts.items())},
    )
    bring_up(lab, gpus, systems_of(stack.platform), stack.platform.cluster.sources, report)
    hosts = [
        f"{name}: {lab.host_address(name)}" + (f", {gpus_text(count, simulated=True)}" if count else "")
        for name, count in gpus.items()
    ]
    return "\n".join([*hosts, f"Log in with `ssh -F .trainyard/ssh_config {next(iter(gpus))}`."])


def remove_labs(labs: list[Lab], report: Report) -> str:
    """Removes the labs with their disks, and returns a text that says which were removed."""
    existed = [lab for lab in labs if lab.folder.exists()]
    if existed:
        report("Removing the hosts and their disks")
    for lab in labs:
        remove(lab)
    return "\n".join(f"Removed the lab of {lab.origin or lab.name}." for lab in existed) or "There is no lab to remove."
