"""start_oneflow PLAN COMMAND...: a pod's ranks of OneFlow."""

from __future__ import annotations

import json
import os
import sys

from trainyard.launcher.meeting import Meeting, await_port
from trainyard.launcher.ranks import run_ranks

_HEAD_START_SECONDS = 60


def main() -> None:
    plan, port = json.loads(sys.argv[1]), int(os.environ["MASTER_PORT"])
    meeting = Meeting(plan, f"{os.environ['MASTER_ADDR']}:{port}")
    master = meeting.pods[0]["address"]
    if not meeting.is_host:  # a rank that finds nobody there sleeps for 10 s
        await_port(master, port, _HEAD_START_SECONDS)
    run_ranks(plan, sys.argv[2:], meeting.first_rank, meeting.world_size, [{"MASTER_ADDR": master}] * plan["ranks"])


if __name__ == "__main__":
    main()
