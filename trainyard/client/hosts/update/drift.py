"""Where the hosts are no longer as they were prepared."""

from dataclasses import replace

from trainyard.client.hosts.inventory import route_to
from trainyard.client.hosts.runner import Ansible
from trainyard.client.hosts.ssh.survey import Survey
from trainyard.client.system.progress import Report


def drifted(ansible: Ansible, hosts: list[str], warn: Report) -> list[str]:
    route = route_to(ansible.site, ansible.project, ansible.stack)
    survey = Survey.of(route, hosts)
    for host, why in survey.silent.items():
        warn(f"{host} was not looked at. {why}")
    reachable = [host for host in hosts if host not in survey.silent]
    if not (survey.control_planes and reachable):
        return reachable
    ansible = replace(ansible, variables={"control_host": survey.acting_control(route)})
    found = ansible.differences(ansible.project.root / "site.yml", reachable)
    for host, tasks in sorted(found.items()):
        warn(f"{host} has drifted, in: {'; '.join(dict.fromkeys(tasks))}. `pulumi up` repairs it.")
    return sorted(found)
