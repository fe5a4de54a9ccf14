"""Runs a federation: agrees on the initial model, runs the rounds, and lets the sites fetch the final model."""

import asyncio
import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainyard.coordinator.aggregation import aggregate, is_finite
from trainyard.coordinator.archive import Archive, replacing
from trainyard.coordinator.authentication import RefusalError, SiteAuthenticator
from trainyard.coordinator.layouts import difference, largest_agreeing_group
from trainyard.coordinator.sites import Report, SiteState
from trainyard.pod.federation.tensor_file import Layout

TICK_SECONDS = 0.02
_MOST_SPOILT_UPDATES = 3


@dataclass(frozen=True)
class Plan:
    rounds: int
    local_steps: int
    least_sites: int
    strategy: str
    learning_rate: float
    patience: float


class Federation:
    """Holds a federation's state and runs its rounds. It uses one event loop, so code between `await`s is atomic."""

    def __init__(self, plan: Plan, authenticator: SiteAuthenticator, archive: Archive) -> None:
        self.plan, self.authenticator, self.archive = plan, authenticator, archive
        self.layout = archive.layout()
        self.known = defaultdict[str, SiteState](SiteState)
        self._open_round: int | None = None
        self._starter = self._waiting = ""
        self._shown: object = None
        last = archive.rounds[-1] if archive.rounds else {"sites": {}}
        for name, kept in last["sites"].items():
            self.known[name] = SiteState(**kept)
            if kept["last_round"] == archive.finished:  # count it as present, so that it has time to reconnect
                self.known[name].heard = time.monotonic()

    @property
    def sites(self) -> dict[str, SiteState]:
        """Returns the state of each site that is invited now."""
        return {name: self.known[name] for name in self.authenticator.names}

    async def run(self) -> None:
        """Runs the remaining rounds, then waits until the sites have left or `patience` runs out."""
        while self.layout is None:
            await self._agree_on_model()
        while self.archive.finished < self.plan.rounds:
            await self._one_round(self.layout)
        await self._wait_until(
            lambda: all(site.is_done or not site.is_present for site in self.sites.values()), lambda: True
        )
        self._waiting = ""
        self._report_status()

    # Requests from sites

    def register(self, name: str, layout: Layout) -> None:
        """Records the layout that a site announces. Raises `RefusalError` if the site is refused."""
        site = self.known[name]
        if layout != site.layout:
            site.layout, site.refusal = layout, None
        if self.layout and (problem := difference(layout, self.layout, "the federation")):
            self._refuse(name, problem)
        if refusal := site.refusal:
            site.layout = None  # the same site may try again
            raise RefusalError(refusal)

    def task_of(self, name: str) -> dict[str, Any] | None:
        """Returns a site's next task (`offer` initial weights, `train` or `end`), or None if it must wait."""
        site, finished = self.known[name], self.archive.finished
        layout = self.layout or site.layout or {}
        task = {"model": finished, "types": {key: tensor.dtype for key, tensor in layout.items()}}
        if finished >= self.plan.rounds:
            return task | {"do": "end"}
        if not self.wants(name, finished + 1):
            return None
        return task | {"do": "train" if self.layout else "offer", "round": finished + 1, "steps": self.plan.local_steps}

    def wants(self, name: str, number: int) -> bool:
        """Tells whether that round is open and still waits for this site's weights."""
        return number == self._open_round and self.known[name].is_awaited and (number > 0 or name == self._starter)

    async def take(self, name: str, number: int, file: Path, layout: Layout, report: Report) -> str:
        """Accepts a site's weights, unless they are late or not finite. Returns a message for the site."""
        site, is_valid = self.known[name], await asyncio.to_thread(is_finite, file, layout)
        if self.wants(name, number) and is_valid:
            site.update, site.spoilt_updates = (file, report), 0
            return f"Round {number} has this site's weights."
        file.unlink()
        if not self.wants(name, number):
            return self.skip_update(name, number)
        site.is_left_out, site.spoilt_updates = True, site.spoilt_updates + 1
        self._note(name, f"its weights of round {number} held NaN or infinity, and were left out.")
        if number == 0 or site.spoilt_updates >= _MOST_SPOILT_UPDATES:
            self._refuse(name, "its weights hold NaN or infinity" + (", round after round." if number else "."))
            site.spoilt_updates = 0
        return f"This site's weights hold NaN or infinity, so round {number} leaves them out."

    def skip_update(self, name: str, number: int) -> str:
        """Returns the message for weights that the round no longer wants, and notes if they came too late."""
        if self.known[name].update or self.known[name].last_round == number:  # a retry after a lost response
            return f"Round {number} has this site's weights."
        self._note(name, f"it came too late for round {number}.")
        return f"Round {number} went on without this site."

    # Running the rounds

    async def _agree_on_model(self) -> None:
        def present() -> dict[str, Layout]:
            found = self.sites.items()
            return {name: site.layout for name, site in found if site.layout and site.is_present and not site.refusal}

        def are_enough() -> bool:
            return self._has_enough(len(present()), "joined")

        await self._wait_until(lambda: are_enough() and len(present()) == len(self.sites), are_enough)
        layouts = present()
        first, *_ = agreeing = largest_agreeing_group(layouts)
        for name in layouts.keys() - agreeing:
            self._refuse(name, str(difference(layouts[name], layouts[first], first)))
        if len(agreeing) < self.plan.least_sites:
            return
        starter, self._starter, self._open_round = self.known[first], first, 0
        await self._wait_until(lambda: not starter.is_awaited, lambda: False)
        self._open_round, starter.is_left_out = None, False
        if starter.update:
            await asyncio.to_thread(_copy, starter.update[0], self.archive.model(0))
            self._save_round(0, {first: starter.update})
            self.layout = self.archive.layout()

    async def _one_round(self, layout: Layout) -> None:
        number = self._open_round = self.archive.finished + 1

        def updates() -> dict[str, tuple[Path, Report]]:
            return {name: site.update for name, site in self.sites.items() if site.update}

        def are_enough() -> bool:
            return self._has_enough(len(updates()), "delivered")

        def is_complete() -> bool:
            if any(site.is_awaited for site in self.sites.values()):
                return False
            for site in [] if are_enough() else self.sites.values():
                site.is_left_out = False  # the round cannot do without them
            return are_enough()

        await self._wait_until(is_complete, are_enough)
        taken, self._open_round = updates(), None
        files = {file: report.examples for file, report in taken.values()}
        await asyncio.to_thread(aggregate, self.archive, layout, files, self.plan.strategy, self.plan.learning_rate)
        self._save_round(number, taken)

    def _save_round(self, number: int, taken: dict[str, tuple[Path, Report]]) -> None:
        for name, (_, report) in taken.items():
            self.known[name].last_round, self.known[name].metrics = number, report.metrics
            if report.metrics:
                _print_report(
                    "metric", {"step": number} | {f"{key}.{name}": value for key, value in report.metrics.items()}
                )
        examples = {name: report.examples for name, (_, report) in taken.items()}
        kept = {name: site.kept() for name, site in self.sites.items()}
        self.archive.add({"round": number, "time": time.time(), "examples": examples, "sites": kept})
        for site in self.known.values():
            if site.update:
                site.update[0].unlink()
            site.update, site.is_left_out = None, False
        print(f"Round {number} is saved, with {', '.join(taken)}.")

    def _has_enough(self, count: int, verb: str) -> bool:
        least = self.plan.least_sites
        awaited = sum(site.is_awaited for site in self.sites.values()) if verb == "delivered" else 0
        self._waiting = f"{count} of the {least} sites that it needs have {verb}" if count + awaited < least else ""
        return count >= least

    async def _wait_until(self, is_complete: Callable[[], bool], could_go_on: Callable[[], bool]) -> None:
        """Waits until `is_complete` is true, or until `could_go_on` has been true for `patience` seconds."""
        since = time.monotonic()
        while not is_complete():
            if not could_go_on():
                since = time.monotonic()
            elif time.monotonic() - since > self.plan.patience:
                break
            self._report_status()
            await asyncio.sleep(TICK_SECONDS)

    def _refuse(self, name: str, reason: str) -> None:
        self.known[name].refusal = reason
        self._note(name, reason)

    def _note(self, name: str, note: str) -> None:
        self.known[name].note = note
        print(f"{name}: {note}")

    def _report_status(self) -> None:
        facts = {"round": max(0, self.archive.finished), "rounds": self.plan.rounds, "waiting": self._waiting}
        sites = {name: site.shown() for name, site in self.sites.items()}
        summary = facts, {name: (site["state"], site["note"]) for name, site in sites.items()}
        if summary != self._shown:
            self._shown = summary
            _print_report("result", {"federation": facts | {"sites": sites}})


def _print_report(kind: str, values: dict[str, Any]) -> None:
    print(f"trainyard-{kind} {json.dumps(values)}")


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as content, replacing(target) as stream:
        shutil.copyfileobj(content, stream, 2**20)
