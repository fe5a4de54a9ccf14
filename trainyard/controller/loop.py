"""Looks at a run whenever it, its job or its pods change, and every few seconds until it has ended."""

import logging
import os
import signal
import threading
import time
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from pathlib import Path

from trainyard.common.api.run import RUN_LABEL, status_of
from trainyard.common.api.store import FOLDER, PORT
from trainyard.common.kube.cache import Surroundings
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import JOBS, POD, RUN, TICKET, Kind
from trainyard.controller.context import Means
from trainyard.controller.queue.placement import Turnstile
from trainyard.controller.reconcile.reconciler import Life
from trainyard.controller.settings import own_settings
from trainyard.controller.store.folder import Store
from trainyard.controller.store.log_collector import Harvest, LogsPendingError
from trainyard.controller.store.server import StoreServer
from trainyard.controller.tasks.gpu_health import keep_marking
from trainyard.controller.tasks.yarn import keep_sweeping
from trainyard.controller.work_queue import WorkQueue

_WORKERS = 4
_HUNG_SECONDS = 600
"""Longer than all the requests for one run can take together before they time out."""
_RETRY_SECONDS = 1
_ABSENT_SECONDS = 10
"""For a kind that the cluster does not have, such as Kueue's."""
_TIDY_SECONDS = 300
_log = logging.getLogger("trainyard")


class Loop:
    def __init__(self, means: Means) -> None:
        self.means, self.kube = means, means.kube
        self._queue = WorkQueue()
        watchers = [
            threading.Thread(target=self.follow, args=[kind], daemon=True) for kind in (RUN, POD, TICKET, *JOBS)
        ]
        self._threads = [*watchers, *(threading.Thread(target=self._work, daemon=True) for _ in range(_WORKERS))]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def is_alive(self) -> bool:
        """Returns whether every thread runs, and no worker hangs. The kubelet restarts the controller if not."""
        return all(each.is_alive() for each in self._threads) and self._queue.longest_work_seconds() < _HUNG_SECONDS

    def follow(self, kind: Kind) -> None:
        while True:
            try:
                for value in self.kube.watch(kind, "" if kind == RUN else RUN_LABEL):
                    metadata = value["metadata"]
                    name = metadata["name"] if kind == RUN else metadata["labels"][RUN_LABEL]
                    self._queue.add((metadata["namespace"], name))
            except Exception as error:  # a watcher that died would go unnoticed
                if isinstance(error, KubeError) and error.code == HTTPStatus.NOT_FOUND:
                    time.sleep(_ABSENT_SECONDS)
                else:
                    _log.warning("watching %s: %s", kind.name, error)
            time.sleep(_RETRY_SECONDS)

    def _work(self) -> None:
        while True:
            key = self._queue.take()
            self._queue.done(key, self.look(*key))

    def look(self, namespace: str, name: str) -> float | None:
        """Returns the seconds to the next look, if one is needed. One run's trouble never holds up the others."""
        try:
            run = self.kube.get(RUN, name, namespace)
            if run is None or "deletionTimestamp" in run["metadata"]:
                return None
            life = Life(self.means, run, datetime.now(UTC))
            is_settled = life.advance()
            if life.status["state"] != status_of(run)["state"]:
                _log.info("%s/%s: %s", namespace, name, life.status["state"])
            return None if is_settled else life.rest_seconds
        except LogsPendingError as pending:
            pending.reads[0].add_done_callback(lambda _: self._queue.add((namespace, name)))
        except KubeError as error:
            if error.code != HTTPStatus.CONFLICT:
                _log.warning("%s/%s: %s", namespace, name, error)
        except Exception:
            _log.exception("%s/%s", namespace, name)
        return 0


def _keep_tidy(store: Store) -> None:
    while True:
        time.sleep(_TIDY_SECONDS)
        try:
            store.tidy()
        except Exception as error:
            _log.warning("tidying the store: %s", error)


def _yarn_of(kube: Kube, claim: str) -> str:
    return own_settings(Surroundings(kube).nodes())["volumes"][claim]["yarn"]


def main() -> None:
    logging.basicConfig(format="%(levelname)s %(message)s")
    _log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # a first process has no default handler
    kube = Kube.in_cluster()
    store = Store(kube, Path(FOLDER))
    loop = Loop(Means(kube, Surroundings(kube), store, Harvest(kube), Turnstile(kube)))
    loop.start()
    if own_settings({}).get("ownsNodes"):
        threading.Thread(target=keep_marking, args=[kube], daemon=True).start()
    threading.Thread(target=_keep_tidy, args=[store], daemon=True).start()
    for claim, volume in own_settings({}).get("volumes", {}).items():
        if "yarn" in volume:
            threading.Thread(target=keep_sweeping, args=[kube, partial(_yarn_of, kube, claim)], daemon=True).start()
    StoreServer(("", PORT), store, loop.is_alive).serve_forever()
