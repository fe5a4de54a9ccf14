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

from trainyard.controller.gpu_health import keep_marking
from trainyard.controller.harvest import Harvest
from trainyard.controller.life import Life
from trainyard.controller.means import Means
from trainyard.controller.site import own_settings
from trainyard.controller.store import Store
from trainyard.controller.store_server import StoreServer
from trainyard.controller.yarn import keep_sweeping
from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import JOBS, POD, RUN, TICKET, Kind
from trainyard.kube.surroundings import Surroundings
from trainyard.run_api import RUN_LABEL, status_of
from trainyard.store_api import FOLDER, PORT

_TICK_SECONDS = 1
_ABSENT_SECONDS = 10
"""For a kind that the cluster does not have, such as Kueue's."""
_TIDY_SECONDS = 300
_log = logging.getLogger("trainyard")

Key = tuple[str, str]
"""A run's namespace and name."""


class Loop:
    def __init__(self, means: Means) -> None:
        self.means, self.kube = means, means.kube
        self.changed: set[Key] = set()
        self.news = threading.Condition()

    def follow(self, kind: Kind) -> None:
        while True:
            try:
                for value in self.kube.watch(kind, "" if kind == RUN else RUN_LABEL):
                    metadata = value["metadata"]
                    name = metadata["name"] if kind == RUN else metadata["labels"][RUN_LABEL]
                    with self.news:
                        self.changed.add((metadata["namespace"], name))
                        self.news.notify()
            except Exception as error:  # a watcher that died would go unnoticed
                if isinstance(error, KubeError) and error.code == HTTPStatus.NOT_FOUND:
                    time.sleep(_ABSENT_SECONDS)
                else:
                    _log.warning("watching %s: %s", kind.name, error)
            time.sleep(_TICK_SECONDS)

    def run(self) -> None:
        for kind in (RUN, POD, TICKET, *JOBS):
            threading.Thread(target=self.follow, args=[kind], daemon=True).start()
        next_looks: dict[Key, float] = {}
        while True:
            with self.news:
                self.news.wait_for(lambda: self.changed, _TICK_SECONDS)
                due, self.changed = self.changed, set()
            due |= {key for key, moment in next_looks.items() if moment <= time.monotonic()}
            for key in sorted(due):
                next_looks.pop(key, None)
                if (rest := self.look(*key)) is not None:
                    # Each look is a few requests, so many runs are looked at less often.
                    next_looks[key] = time.monotonic() + max(rest, _TICK_SECONDS / 2, len(next_looks) / 10)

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
    means = Means(kube, Surroundings(kube), store, Harvest(kube))
    if own_settings({}).get("ownsNodes"):
        threading.Thread(target=keep_marking, args=[kube], daemon=True).start()
    threading.Thread(target=StoreServer(("", PORT), store).serve_forever, daemon=True).start()
    threading.Thread(target=_keep_tidy, args=[store], daemon=True).start()
    for claim, volume in own_settings({}).get("volumes", {}).items():
        if "yarn" in volume:
            threading.Thread(target=keep_sweeping, args=[kube, partial(_yarn_of, kube, claim)], daemon=True).start()
    Loop(means).run()
