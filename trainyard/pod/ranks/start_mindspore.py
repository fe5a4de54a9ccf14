"""start_mindspore PLAN COMMAND...: a pod's ranks of MindSpore, with a scheduler or with a rank table."""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from trainyard.pod.ranks.processes import run_ranks, start
from trainyard.pod.ranks.rendezvous import Rendezvous, free_ports, hosts_rendezvous

_FEW_RANKS = 64
# The scheduler imports MindSpore during the rendezvous, and then reads its variables from standard input.
_SCHEDULER = (
    "import json, os, mindspore; os.environ.update(json.loads(input())); "
    "mindspore.set_device('CPU'); mindspore.communication.init()"
)


def npu_addresses(settings: str, devices: Path) -> list[list[str]]:
    """Returns the device number on the host and the IP address of each of this pod's NPUs, given hccn.conf's text."""
    addresses = dict(re.findall(r"(?m)^address_(\d+)\s*=\s*(\S+)", settings))
    numbers = sorted((each.name[len("davinci") :] for each in devices.glob("davinci[0-9]*")), key=int)
    missing = [number for number in numbers if number not in addresses]
    if missing:
        sys.exit(f"This host's /etc/hccn.conf has no address for NPU {', '.join(missing)}. Set it with hccn_tool.")
    return [[number, addresses[number]] for number in numbers]


def rank_table(pods: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the contents of the HCCL rank table for these pods."""
    ranks = iter(range(sum(pod["ranks"] for pod in pods)))
    servers = [
        {
            "server_id": pod["address"],
            "device": [
                {"device_id": number, "device_ip": address, "rank_id": str(next(ranks))}
                for number, address in pod["npus"][: pod["ranks"]]
            ],
        }
        for pod in pods
    ]
    return {"version": "1.0", "status": "completed", "server_count": str(len(pods)), "server_list": servers}


def networking(rendezvous: Rendezvous) -> dict[str, str]:
    """Returns the variables on which the scheduler and the ranks must agree."""
    first = rendezvous.pods[0]  # by its address, since MindSpore takes no name
    found = {"MS_SCHED_HOST": first["address"], "MS_SCHED_PORT": first["port"], "MS_WORKER_NUM": rendezvous.world_size}
    if rendezvous.world_size <= _FEW_RANKS:  # by default a rank learns only every 3 to 5 s whether all have joined
        found["MS_RETRY_INTERVAL_LOWER"] = lower = os.environ.get("MS_RETRY_INTERVAL_LOWER", 1)
        found["MS_RETRY_INTERVAL_UPPER"] = os.environ.get("MS_RETRY_INTERVAL_UPPER", lower)
    return {name: str(value) for name, value in found.items()}


def main() -> None:
    plan = json.loads(sys.argv[1])
    npus = npu_addresses(Path("/etc/hccn.conf").read_text(), Path("/dev")) if plan["rank_table"] else []
    read_end, write_end = os.pipe()
    if hosts_rendezvous(plan) and not plan["rank_table"]:
        # Its warnings count the ranks every 5 s.
        start([sys.executable, "-c", _SCHEDULER], {"GLOG_v": 3, **os.environ, "MS_ROLE": "MS_SCHED"}, read_end)
    endpoint = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
    rendezvous = Rendezvous(plan, endpoint, port=free_ports(1)[0], npus=npus)
    ranks = range(rendezvous.first_rank, rendezvous.first_rank + plan["ranks"])
    own: list[dict[str, object]] = [
        {"RANK_ID": rank, "RANK_SIZE": rendezvous.world_size, "DEVICE_ID": local % (plan["devices"] or 1)}
        for local, rank in enumerate(ranks)
    ]
    if plan["rank_table"]:
        os.environ["RANK_TABLE_FILE"] = "/dev/shm/rank_table.json"
        Path(os.environ["RANK_TABLE_FILE"]).write_text(json.dumps(rank_table(rendezvous.pods)))
    else:
        shared = networking(rendezvous)
        os.write(write_end, json.dumps(shared).encode() + b"\n")
        own = [dict(each, **shared, MS_ROLE="MS_WORKER", MS_NODE_ID=each["RANK_ID"]) for each in own]
    run_ranks(plan, sys.argv[2:], rendezvous.first_rank, rendezvous.world_size, own)
    rendezvous.await_peers()  # their ranks need the scheduler to the end


if __name__ == "__main__":
    main()
