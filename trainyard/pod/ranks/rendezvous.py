"""Before any rank starts, a run's pods tell each other where they are. Only the first pod's name is looked up."""

from __future__ import annotations

import json
import os
import socket
import time
from contextlib import ExitStack
from typing import Any


def free_ports(count: int) -> list[int]:
    """Chosen by the kernel, so that runs on one host's network do not clash."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("", 0))
        return [each.getsockname()[1] for each in sockets]


def reach(host: str, port: int) -> socket.socket:
    """With no limit: a pod may wait hours for its GPUs, and the controller ends a run that has failed."""
    while True:
        try:
            return socket.create_connection((host, port), timeout=5)
        except OSError:
            time.sleep(0.1)


def hosts_rendezvous(plan: dict[str, Any]) -> bool:
    return bool(plan["hosts_rendezvous"]) and int(os.environ["TRAINYARD_POD"]) == 0


class Rendezvous:
    """`pods` is what each pod has told of itself, in the order of their node ranks."""

    def __init__(self, plan: dict[str, Any], place: str, **told: Any) -> None:
        self.node_rank: int = plan["first_pod"] + int(os.environ["TRAINYARD_POD"])
        self.own = dict(told, node_rank=self.node_rank, address=os.environ["TRAINYARD_ADDRESS"], ranks=plan["ranks"])
        self._guests: list[socket.socket] = []
        host, _, port = place.rpartition(":")
        self.is_host = hosts_rendezvous(plan)
        self.pods = self._host(int(port), plan["pods"]) if self.is_host else self._join(host, int(port))
        self.first_rank = sum(pod["ranks"] for pod in self.pods[: self.node_rank])
        self.world_size = sum(pod["ranks"] for pod in self.pods)
        # gRPC and Paddle's store would else go through a proxy.
        for name in {"no_proxy", "NO_PROXY"} & set(os.environ):
            os.environ[name] = ",".join([os.environ[name], *(pod["address"] for pod in self.pods)])

    def _host(self, port: int, count: int) -> list[dict[str, Any]]:
        pods = [self.own]
        with socket.socket() as server:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind(("", port))
            server.listen(count)
            while len(pods) < count:
                guest = server.accept()[0]
                guest.settimeout(10)
                try:
                    told = json.loads(guest.makefile().readline(2**16))
                    pods.append(dict(told, node_rank=int(told["node_rank"])))
                    self._guests.append(guest)
                except (OSError, ValueError, TypeError, KeyError):  # a port scan, say
                    guest.close()
        pods.sort(key=lambda pod: pod["node_rank"])
        for guest in self._guests:
            guest.sendall(json.dumps(pods).encode() + b"\n")
        return pods

    def _join(self, host: str, port: int) -> list[dict[str, Any]]:
        self._connection = reach(host, port)  # open until this pod ends
        self._connection.settimeout(None)
        self._connection.sendall(json.dumps(self.own).encode() + b"\n")
        return list(json.loads(self._connection.makefile().readline()))

    def await_peers(self) -> None:
        """Until the other pods have ended."""
        for guest in self._guests:
            guest.settimeout(None)
            guest.recv(1)
