"""The lock with which a run's pods prepare their shared folder, one after the other."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from trainyard.pod.supervisor.lock import with_lock


def test_two_hosts_never_hold_the_lock_at_once(folder):
    holders, counts, together = [], [], threading.Barrier(2)

    def take_turns(mount):
        for _ in range(10):
            together.wait(60)
            with with_lock(mount / ".lock"):
                holders.append(mount)
                time.sleep(0.05)
                counts.append(len(holders))
                holders.remove(mount)

    with ThreadPoolExecutor() as threads:
        list(threads.map(take_turns, [folder.here, folder.there]))
    assert (counts, folder.names()) == ([1] * 20, [])
