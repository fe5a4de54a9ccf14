"""The course of a federation: agreeing on the model, the rounds, and the end."""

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
from trainyard.coordinator.layouts import commonest, difference
from trainyard.coordinator.sites import Report, SiteFacts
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
    """All of it runs on one event loop, so what stands between two `await`s sees one state."""

    def __init__(self, plan: Plan, authenticator: SiteAuthenticator, archive: Archive) -> None:
        self.plan, self.authenticator, self.archive = plan, authenticator, archive
        self.layout = archive.layout()
        self.known = defaultdict[str, SiteFacts](SiteFacts)
        self._open_round: int | None = None
        self._starter = self._waiting = ""
        self._shown: object = None
        last = archive.rounds[-1] if archive.rounds else {"sites": {}}
        for name, kept in last["sites"].items():
            self.known[name] = SiteFacts(**kept)
            if kept["last_round"] == archive.finished:  # it gets the time to find the coordinator again
                self.known[name].heard = time.monotonic()

    @property
    def sites(self) -> dict[str, SiteFacts]:
        return {name: self.known[name] for name in self.authenticator.names}

    async def run(self) -> None:
        while self.layout is None:
            await self._begin()
        while self.archive.finished < self.plan.rounds:
            await self._one_round(self.layout)
        await self._until(
            lambda: all(site.is_done or not site.is_present for site in self.sites.values()), lambda: True
        )
        self._waiting = ""
        self._show()

    # What sites ask

    def greet(self, name: str, layout: Layout) -> None:
        site = self.known[name]
        if layout != site.layout:
            site.layout, site.refusal = layout, None
        if self.layout and (problem := difference(layout, self.layout, "the federation")):
            self._refuse(name, problem)
        if refusal := site.refusal:
            site.layout = None  # the same site may try again
            raise RefusalError(refusal)

    def task_of(self, name: str) -> dict[str, Any] | None:
        site, finished = self.known[name], self.archive.finished
        layout = self.layout or site.layout or {}
        task = {"model": finished, "types": {key: tensor.dtype for key, tensor in layout.items()}}
        if finished >= self.plan.rounds:
            return task | {"do": "end"}
        if not self.wants(name, finished + 1):
            return None
        return task | {"do": "train" if self.layout else "offer", "round": finished + 1, "steps": self.plan.local_steps}

    def wants(self, name: str, number: int) -> bool:
        return number == self._open_round and self.known[name].is_awaited and (number > 0 or name == self._starter)

    async def take(self, name: str, number: int, file: Path, layout: Layout, report: Report) -> str:
        site, is_sound = self.known[name], await asyncio.to_thread(is_finite, file, layout)
        if self.wants(name, number) and is_sound:
            site.update, site.spoilt_updates = (file, report), 0
            return f"Round {number} has this site's weights."
        file.unlink()
        if not self.wants(name, number):
            return self.pass_over(name, number)
        site.is_left_out, site.spoilt_updates = True, site.spoilt_updates + 1
        self._note(name, f"its weights of round {number} held NaN or infinity, and were left out.")
        if number == 0 or site.spoilt_updates >= _MOST_SPOILT_UPDATES:
            self._refuse(name, "its weights hold NaN or infinity" + (", round after round." if number else "."))
            site.spoilt_updates = 0
        return f"This site's weights hold NaN or infinity, so round {number} leaves them out."

    def pass_over(self, name: str, number: int) -> str:
        if self.known[name].update or self.known[name].last_round == number:  # the first answer was lost
            return f"Round {number} has this site's weights."
        self._note(name, f"it came too late for round {number}.")
        return f"Round {number} went on without this site."

    # The course

    async def _begin(self) -> None:
        def here() -> dict[str, Layout]:
            found = self.sites.items()
            return {name: site.layout for name, site in found if site.layout and site.is_present and not site.refusal}

        def are_enough() -> bool:
            return self._has_enough(len(here()), "joined")

        await self._until(lambda: are_enough() and len(here()) == len(self.sites), are_enough)
        layouts = here()
        first, *_ = agreeing = commonest(layouts)
        for name in layouts.keys() - agreeing:
            self._refuse(name, str(difference(layouts[name], layouts[first], first)))
        if len(agreeing) < self.plan.least_sites:
            return
        starter, self._starter, self._open_round = self.known[first], first, 0
        await self._until(lambda: not starter.is_awaited, lambda: False)
        self._open_round, starter.is_left_out = None, False
        if starter.update:
            await asyncio.to_thread(_copy, starter.update[0], self.archive.model(0))
            self._close(0, {first: starter.update})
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

        await self._until(is_complete, are_enough)
        taken, self._open_round = updates(), None
        files = {file: report.examples for file, report in taken.values()}
        await asyncio.to_thread(aggregate, self.archive, layout, files, self.plan.strategy, self.plan.learning_rate)
        self._close(number, taken)

    def _close(self, number: int, taken: dict[str, tuple[Path, Report]]) -> None:
        for name, (_, report) in taken.items():
            self.known[name].last_round, self.known[name].metrics = number, report.metrics
            if report.metrics:
                _say("metric", {"step": number} | {f"{key}.{name}": value for key, value in report.metrics.items()})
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

    async def _until(self, is_complete: Callable[[], bool], could_go_on: Callable[[], bool]) -> None:
        """Or until it has been able to go on for as long as `patience` says."""
        since = time.monotonic()
        while not is_complete():
            if not could_go_on():
                since = time.monotonic()
            elif time.monotonic() - since > self.plan.patience:
                break
            self._show()
            await asyncio.sleep(TICK_SECONDS)

    def _refuse(self, name: str, reason: str) -> None:
        self.known[name].refusal = reason
        self._note(name, reason)

    def _note(self, name: str, note: str) -> None:
        self.known[name].note = note
        print(f"{name}: {note}")

    def _show(self) -> None:
        facts = {"round": max(0, self.archive.finished), "rounds": self.plan.rounds, "waiting": self._waiting}
        sites = {name: site.shown() for name, site in self.sites.items()}
        gist = facts, {name: (site["state"], site["note"]) for name, site in sites.items()}
        if gist != self._shown:
            self._shown = gist
            _say("result", {"federation": facts | {"sites": sites}})


def _say(kind: str, values: dict[str, Any]) -> None:
    print(f"trainyard-{kind} {json.dumps(values)}")


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as content, replacing(target) as stream:
        shutil.copyfileobj(content, stream, 2**20)
