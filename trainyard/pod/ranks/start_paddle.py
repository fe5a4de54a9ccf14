"""start_paddle PLAN COMMAND...: a pod's collective ranks, trainers or parameter server."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from trainyard.pod.ranks.processes import cores, run_ranks, start
from trainyard.pod.ranks.rendezvous import Rendezvous, connect_with_retries, free_ports

# Gloo's store gets its own process. If the first server ran it, that server and the trainers would wait for each other.
_STORE = (
    "import os, sys, tempfile; os.chdir(tempfile.mkdtemp(dir='/dev/shm')); "  # it writes a log where it is
    "from paddle.distributed.fleet.utils.http_server import KVServer; KVServer(int(sys.argv[1])).start()"
)


def endpoints(pods: list[dict[str, Any]]) -> list[str]:
    """Returns ADDRESS:PORT for each rank of these pods."""
    return [f"{pod['address']}:{port}" for pod in pods for port in pod["ports"]]


def backend(plan: dict[str, Any]) -> str:
    """Chooses the collective backend, since Paddle by itself forms no group on CPUs.

    It reads Paddle's version file to find out about CUDA, because importing Paddle would take seconds.
    """
    if plan["npus"]:
        return "xccl"
    package = importlib.util.find_spec("paddle")
    version = Path(package.origin).with_name("version") / "__init__.py" if package and package.origin else None
    lacks_cuda = version and version.exists() and re.search(r"(?m)^cuda_version\s*= 'False'", version.read_text())
    return "auto" if plan["devices"] and not lacks_cuda else "gloo"


def collective(plan: dict[str, Any], rendezvous: Rendezvous) -> None:
    """Runs this pod's ranks in collective mode."""
    os.environ.setdefault("PADDLE_DISTRI_BACKEND", backend(plan))
    all_endpoints, first = endpoints(rendezvous.pods), rendezvous.pods[0]
    shared = {
        "PADDLE_MASTER": f"{first['address']}:{first['store']}",
        "PADDLE_TRAINER_ENDPOINTS": ",".join(all_endpoints),
        "PADDLE_TRAINERS_NUM": len(all_endpoints),
        "PADDLE_GLOBAL_SIZE": len(all_endpoints),
        "PADDLE_LOCAL_SIZE": plan["ranks"],
    }
    own = [
        dict(
            shared,
            PADDLE_CURRENT_ENDPOINT=endpoint,
            **dict.fromkeys(["PADDLE_TRAINER_ID", "PADDLE_GLOBAL_RANK"], rendezvous.first_rank + local),
            **dict.fromkeys(["PADDLE_LOCAL_RANK", "PADDLE_RANK_IN_NODE"], local),
            FLAGS_selected_gpus=local % (plan["devices"] or 1),
        )
        for local, endpoint in enumerate(endpoints([rendezvous.own]))
    ]
    run_ranks(plan, sys.argv[2:], rendezvous.first_rank, len(all_endpoints), own)


def with_servers(plan: dict[str, Any], rendezvous: Rendezvous) -> None:
    """Runs this pod's parameter server or trainers. Trainers start once every server listens."""
    servers = [pod for pod in rendezvous.pods if pod["serves"]]
    trainers = endpoints([pod for pod in rendezvous.pods if not pod["serves"]])
    os.environ.setdefault("FLAGS_enable_pir_api", "0")  # the servers know only the older kind of program
    os.environ.setdefault("CPU_NUM", str(max(1, (cores(plan) - 1) // plan["ranks"])))
    shared = {
        "PADDLE_PSERVERS_IP_PORT_LIST": ",".join(endpoints(servers)),
        "PADDLE_TRAINER_ENDPOINTS": ",".join(trainers),
        "PADDLE_TRAINERS_NUM": len(trainers),
        "POD_IP": rendezvous.own["address"],
        "TRAINING_ROLE": "PSERVER" if plan["serves"] else "TRAINER",
    }
    own = [dict(shared, PADDLE_PORT=port) for port in rendezvous.own["ports"]]
    if rendezvous.is_host:
        start([sys.executable, "-c", _STORE, str(rendezvous.own["store"])], {})
    if not plan["serves"]:
        # Paddle's trainers do not wait for the store and the servers by themselves.
        connect_with_retries(servers[0]["address"], servers[0]["store"]).close()
        for server in servers:
            connect_with_retries(server["address"], server["ports"][0]).close()
        for local, variables in enumerate(own):
            variables.update(PADDLE_TRAINER_ID=rendezvous.first_rank + local, PADDLE_LOCAL_RANK=local)
            variables.update(PADDLE_WITH_GLOO=1, PADDLE_GLOO_RENDEZVOUS=3)
            variables.update(PADDLE_GLOO_HTTP_ENDPOINT=f"{servers[0]['address']}:{servers[0]['store']}")
    run_ranks(plan, sys.argv[2:], rendezvous.first_rank, len(trainers), own)


def main() -> None:
    plan = json.loads(sys.argv[1])
    store, *ports = free_ports(plan["ranks"] + 1)
    rendezvous = Rendezvous(plan, os.environ["PADDLE_MASTER"], ports=ports, store=store, serves=plan["serves"])
    (with_servers if any(pod["serves"] for pod in rendezvous.pods) else collective)(plan, rendezvous)


if __name__ == "__main__":
    main()
