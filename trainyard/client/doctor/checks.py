"""All checks, in order."""

from trainyard.client.connection.cluster import Connection
from trainyard.client.doctor.all_reduce import all_reduce_findings
from trainyard.client.doctor.cluster_checks import node_findings
from trainyard.client.doctor.findings import Finding, Level
from trainyard.client.doctor.host_checks import host_findings
from trainyard.client.doctor.run_probe import Facts, ask_hosts
from trainyard.client.hosts.inventory import route_to
from trainyard.client.hosts.update.occupancy import Occupancy
from trainyard.client.system.progress import Report
from trainyard.spec.loading.stack import Stack


def examine(stack: Stack, all_reduce_image: str | None, report: Report) -> list[Finding]:
    facts, findings = dict[str, Facts](), list[Finding]()
    if stack.site.hosts:
        route = route_to(stack.site, stack.project, stack.name)
        facts, findings = ask_hosts(route, stack)
        findings += host_findings(route.site, facts)
    connection = Connection.of(stack.name, stack.site)
    if stack.site.hosts and not any(found["is_node"] for found in facts.values()):
        findings.append(Finding("cluster", stack.name, Level.NOTE, "it is not built, so only the hosts were examined."))
    elif obstacle := connection.obstacle() or connection.kube().obstacle():
        findings.append(Finding("cluster", stack.name, Level.PROBLEM, obstacle))
    else:
        now = Occupancy.of(connection.kube())
        findings += node_findings(stack.site, now.nodes)
        if all_reduce_image:
            findings += all_reduce_findings(stack, now, facts, all_reduce_image, report)
    return list(dict.fromkeys(findings))
