"""How often `up` asks about the runs that it waits for."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

from trainyard.client.runs.wait import follow

PENDING = {
    "metadata": {"name": "a", "namespace": "trainyard"},
    "spec": {"attempt": 1, "after": []},
    "status": {"attempt": 1, "state": "Pending"},
}


def longest_pause(runs):
    """Follows that many runs at once, and gives up once all of them pause."""
    pauses, all_pause = [], threading.Barrier(runs, timeout=60)

    def wait(seconds):
        pauses.append(seconds)
        all_pause.wait()
        return True

    with ThreadPoolExecutor(runs) as threads:
        list(threads.map(lambda _: follow(Mock(), PENDING, "finished", Mock(), Mock(wait=wait)), range(runs)))
    return max(pauses)


def test_many_runs_share_fifty_requests_a_second_and_a_later_one_is_quick_again():
    assert longest_pause(200) == 4
    assert longest_pause(1) < 1
