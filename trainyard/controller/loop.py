"""Reconciles a run whenever the run, its job or its pods change, and every few seconds until it has ended."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from pathlib import Path

from trainyard.common.api.run import status_of
from trainyard.common.api.store import FOLDER, POD_PORT
from trainyard.common.kube.cache import ClusterCache
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import JOBS, KUEUE_WORKLOAD, POD, RUN
from trainyard.controller.context import ControllerContext
from trainyard.controller.health.watch import HealthWatch
from trainyard.controller.notify.courier import start_notifying
from trainyard.controller.queue.placement import PlacementGate
from trainyard.controller.reconcile.pace import SOON_SECONDS, next_checks
from trainyard.controller.reconcile.reconciler import RunReconciler
from trainyard.controller.settings import cluster_settings
from trainyard.controller.store.folder import Store
from trainyard.controller.store.log_collector import LogCollector, LogsPendingError
from trainyard.controller.store.server import StoreServer
from trainyard.controller.tasks.yarn import kill_orphans_forever
from trainyard.controller.usage.metrics import write_metrics_forever
from trainyard.controller.usage.recording import record_removal
from trainyard.controller.watching import Watcher
from trainyard.controller.watching_cache import WatchingCache
from trainyard.controller.work_queue import Key, Lane, WorkQueue

_WORKERS = 8
_HUNG_SECONDS = 600
"""A worker that takes this long hangs: all the requests for one run would have timed out sooner."""
_GARBAGE_SECONDS = 300
_log = logging.getLogger("trainyard")


class Controller:
    def __init__(self, context: ControllerContext) -> None:
        self.context, self.kube = context, context.kube
        self._queue = WorkQueue()
        watches = [Watcher(self.kube, kind, self._queue).watch_forever for kind in (RUN, POD, KUEUE_WORKLOAD, *JOBS)]
        self._threads = [threading.Thread(target=each, daemon=True) for each in (*watches, *[self._work] * _WORKERS)]

    def start(self) -> None:
        """Starts the watcher and worker threads."""
        for key in self.context.store.history.open_runs():  # some may have been deleted while no controller ran
            self._queue.add(key)
        for thread in self._threads:
            thread.start()

    def wake(self, key: Key) -> None:
        self._queue.add(key)

    def is_alive(self) -> bool:
        """Returns whether every thread runs, and no worker hangs. The kubelet restarts the controller if not."""
        return all(each.is_alive() for each in self._threads) and self._queue.longest_work_seconds() < _HUNG_SECONDS

    def _work(self) -> None:
        while True:
            key = self._queue.take()
            for lane, seconds in self.reconcile(*key).items():
                self._queue.add(key, lane, seconds)
            self._queue.done(key)
            for waiting in self.context.placement.runs_to_wake():
                self._queue.add(waiting)

    def reconcile(self, namespace: str, name: str) -> dict[Lane, float]:
        """Reconciles one run, and returns the seconds until it is due again, by lane. A settled run is in none.

        Errors are caught and retried, so that one run never holds up the others.
        """
        try:
            run = self.kube.get(RUN, name, namespace)
            if run is None or "deletionTimestamp" in run["metadata"]:
                self.context.placement.leave((namespace, name))
                self.context.placement.untrack_pods((namespace, name))
                record_removal(self.context.store.history, (namespace, name), int(time.time()))
                return {}
            reconciler = RunReconciler(self.context, run, datetime.now(UTC))
            is_settled = reconciler.reconcile()
            if reconciler.status["state"] != status_of(run)["state"]:
                _log.info("%s/%s: %s", namespace, name, reconciler.status["state"])
            return {} if is_settled else next_checks(reconciler.writer)
        except LogsPendingError as pending:
            pending.reads[0].add_done_callback(lambda _: self._queue.add((namespace, name), Lane.URGENT))
        except KubeError as error:
            if error.code != HTTPStatus.CONFLICT:
                _log.warning("%s/%s: %s", namespace, name, error)
        except Exception:
            _log.exception("%s/%s", namespace, name)
        return {Lane.WAITING: SOON_SECONDS}


def _collect_garbage_forever(store: Store) -> None:
    while True:
        time.sleep(_GARBAGE_SECONDS)
        try:
            store.collect_garbage()
        except Exception as error:
            _log.warning("tidying the store: %s", error)


def _yarn_of(kube: Kube, claim: str) -> str:
    return cluster_settings(ClusterCache(kube).nodes())["volumes"][claim]["yarn"]


def main() -> None:
    logging.basicConfig(format="%(levelname)s %(message)s")
    _log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # PID 1 has no default handler
    sys.setswitchinterval(0.001)  # a worker gives the interpreter up at each read, and would wait 5 ms to get it back
    kube = Kube.in_cluster()
    store = Store(kube, Path(FOLDER))
    cache = WatchingCache(kube)
    threading.Thread(target=cache.watch_forever, daemon=True).start()
    controller = Controller(ControllerContext(kube, cache, store, LogCollector(kube), PlacementGate(kube)))
    start_notifying(kube, store.outbox, cache)
    if cluster_settings({}).get("ownsNodes"):
        health = HealthWatch(kube, cluster_settings({}).get("repair"), controller.wake)
        with suppress(KubeError):  # before any run is placed, since hosts may have failed while no controller ran
            health.look(datetime.now(UTC))
        threading.Thread(target=health.watch_forever, daemon=True).start()
    controller.start()
    threading.Thread(target=write_metrics_forever, args=[store, cache], daemon=True).start()
    threading.Thread(target=_collect_garbage_forever, args=[store], daemon=True).start()
    for claim, volume in cluster_settings({}).get("volumes", {}).items():
        if "yarn" in volume:
            threading.Thread(
                target=kill_orphans_forever, args=[kube, partial(_yarn_of, kube, claim)], daemon=True
            ).start()
    StoreServer(("", POD_PORT), store, controller.is_alive).serve_forever()
