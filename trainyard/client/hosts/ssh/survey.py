"""Which hosts answer, and which control host a change goes through. No control host is special."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from trainyard.client.hosts.ssh.route import SSH_FAILED, Route
from trainyard.common.errors import TrainyardError

_HAS_CONTROL_PLANE = "test -e /etc/kubernetes/trainyard-initialised"
_SILENCE = re.compile(
    "timed out|No route to host|Connection refused|unreachable|Connection (closed|reset)|forwarding failed", re.I
)


@dataclass(frozen=True)
class Reachability:
    silent: dict[str, str]
    """Why each cannot be reached. A host that refuses the key is not among them: that is an error."""
    control_planes: list[str]
    unknown: dict[str, str]
    """Control hosts that could not be asked, for whatever reason."""

    @classmethod
    def of(cls, route: Route, hosts: Iterable[str]) -> Self:
        control = route.platform.in_service("control")
        answers = route.for_each(sorted({*hosts, *control}), lambda host: route.ask(host, _HAS_CONTROL_PLANE))
        failed = {host: answer.stderr for host, answer in answers.items() if answer.returncode == SSH_FAILED}
        why = {host: route.explain(host, f"Failed to connect to the host: {said}") for host, said in failed.items()}
        return cls(
            {host: why[host] for host, said in failed.items() if _SILENCE.search(said)},
            [host for host in control if answers[host].returncode == 0],
            {host: why[host] for host in control if host in failed},
        )

    def active_control_host(self, route: Route) -> str:
        if self.control_planes:
            return self.control_planes[0]
        control = route.platform.in_service("control")
        unasked = {
            host: "It is in maintenance." for host in route.platform.hosts_with("control") if host not in control
        }
        if unsure := self.unknown | unasked:  # one of these may hold the cluster, and a second must not be founded
            raise TrainyardError("\n".join(f"{host}: {why}" for host, why in unsure.items()))
        return control[0]
