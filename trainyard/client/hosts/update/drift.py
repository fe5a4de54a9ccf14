"""Finds the hosts that are no longer as they were prepared."""

from dataclasses import replace

from trainyard.client.hosts.inventory import route_to
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.ssh.reachability import Reachability
from trainyard.client.system.progress import Report


def drifted(ansible: Ansible, hosts: list[str], warn: Report) -> list[str]:
    """Returns the reachable hosts that `site.yml` would change, or all of them if no control plane is found."""
    route = route_to(ansible.platform, ansible.project, ansible.stack)
    reachability = Reachability.of(route, hosts)
    for host, why in reachability.unreachable.items():
        warn(f"{host} was not looked at. {why}")
    reachable = [host for host in hosts if host not in reachability.unreachable]
    if not (reachability.control_planes and reachable):
        return reachable
    ansible = replace(ansible, variables={"control_host": reachability.active_control_host(route)})
    found = ansible.differences(ansible.project.root / "site.yml", reachable)
    for host, tasks in sorted(found.items()):
        warn(f"{host} has drifted, in: {'; '.join(dict.fromkeys(tasks))}. `pulumi up` repairs it.")
    return sorted(found)
