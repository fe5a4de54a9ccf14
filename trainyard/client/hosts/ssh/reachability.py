"""Which hosts answer, and which control host a change goes through. No control host is special."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from trainyard.client.hosts.ssh.route import SSH_FAILED, Route
from trainyard.common.errors import TrainyardError

_HAS_CONTROL_PLANE = "test -e /etc/kubernetes/trainyard-initialised"
_UNREACHABLE = re.compile(
    "timed out|No route to host|Connection refused|unreachable|Connection (closed|reset)|forwarding failed", re.I
)


@dataclass(frozen=True)
class Reachability:
    """Says which hosts cannot be reached over SSH, and which have a control plane."""

    unreachable: dict[str, str]
    """The unreachable hosts, with the reason. A host that refuses the key is not among them: that is an error."""
    control_planes: list[str]
    unknown: dict[str, str]
    """The control hosts on which SSH failed in any way, with the reason."""

    @classmethod
    def of(cls, route: Route, hosts: Iterable[str]) -> Self:
        """Logs in to these hosts and to every control host in service, and returns what it finds."""
        control = route.platform.in_service("control")
        answers = route.for_each(sorted({*hosts, *control}), lambda host: route.ask(host, _HAS_CONTROL_PLANE))
        failed = {host: answer.stderr for host, answer in answers.items() if answer.returncode == SSH_FAILED}
        why = {host: route.explain(host, f"Failed to connect to the host: {stderr}") for host, stderr in failed.items()}
        return cls(
            {host: why[host] for host, stderr in failed.items() if _UNREACHABLE.search(stderr)},
            [host for host in control if answers[host].returncode == 0],
            {host: why[host] for host in control if host in failed},
        )

    def active_control_host(self, route: Route) -> str:
        """Returns a control host that has a control plane or, if there is none, the one to create it on.

        Raises if none was found and a control host could not be asked.
        """
        if self.control_planes:
            return self.control_planes[0]
        control = route.platform.in_service("control")
        unasked = {
            host: "It is in maintenance." for host in route.platform.hosts_with("control") if host not in control
        }
        if unsure := self.unknown | unasked:  # one of these may hold the cluster, and a second must not be created
            raise TrainyardError("\n".join(f"{host}: {why}" for host, why in unsure.items()))
        return control[0]
