"""start_oneflow PLAN COMMAND...: a pod's ranks of OneFlow."""

from __future__ import annotations

import json
import os
import sys

from trainyard.pod.ranks.processes import run_ranks
from trainyard.pod.ranks.python_hook import add_hook
from trainyard.pod.ranks.rendezvous import Rendezvous

# Importing OneFlow connects to rank 0, and a rank that finds nobody there sleeps for 10 s. So the others wait for
# rank 0 just before that, with the large libraries loaded. Their children must not: its port is closed by then.
_AWAIT_RANK_ZERO = """
import os, socket, sys, time
class Gate:
    def find_spec(name, *_):
        if name == "oneflow.framework.env_util" and os.environ.pop("TRAINYARD_AWAITS", ""):
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline:
                try:
                    return socket.create_connection((os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"]), 5).close()
                except OSError:
                    time.sleep(0.05)
sys.meta_path.insert(0, Gate)
"""


def main() -> None:
    plan = json.loads(sys.argv[1])
    rendezvous = Rendezvous(plan, f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}")
    add_hook(_AWAIT_RANK_ZERO)
    ranks = range(rendezvous.first_rank, rendezvous.first_rank + plan["ranks"])
    own = [{"MASTER_ADDR": rendezvous.pods[0]["address"], "TRAINYARD_AWAITS": rank or ""} for rank in ranks]
    run_ranks(plan, sys.argv[2:], rendezvous.first_rank, rendezvous.world_size, own)


if __name__ == "__main__":
    main()
