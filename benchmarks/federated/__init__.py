"""A round beside one of plain Flower, and the coordinator's memory under a large model. All of it on loopback."""

import itertools
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchmarks.measuring import Goal, Sample, comparison
from tests.loopback import Loopback, with_flower
from tests.workspace import eventually

_CLIENT = Path(__file__).with_name("client.py")
_SITES = ("north", "south", "east", "west")
_ROUNDS, _MEGABYTES, _LARGE_MEGABYTES = 8, 100, 1000


def measure(rounds: int) -> list[Goal]:
    ours, flowers = [], []
    for _ in range(rounds):
        ours += _ours(_SITES[:3], _MEGABYTES, _ROUNDS)
        flowers += _flowers(_SITES[:3])
    peaks = {count: _ours(_SITES[:count], _LARGE_MEGABYTES, 2)[0] for count in (2, 4)}
    raw: dict[str, object] = {f"{count}_sites": each for count, each in peaks.items()}
    return [
        comparison("a round of 100 MB and three sites, over plain Flower's", ours, flowers, 1.15),
        Goal(
            "the coordinator's peak MB with a model of 1,000", max(each.peak_mb for each in peaks.values()), 4000, raw
        ),
    ]


@contextmanager
def _federation() -> Iterator[Loopback]:
    with tempfile.TemporaryDirectory() as folder, closing(Loopback(Path(folder))) as federation:
        yield federation


def _ours(sites: tuple[str, ...], megabytes: int, rounds: int) -> list[Sample]:
    with _federation() as federation:
        federation.coordinate(*sites, rounds=rounds, least_sites=len(sites))
        for site in sites:
            federation.join(site, "trainyard", megabytes, rounds, script=_CLIENT)
        return _rounds_of(federation, sites)


def _flowers(sites: tuple[str, ...]) -> list[Sample]:
    """Its gRPC server, without TLS. That is the faster of its two: a SuperNode starts a process for each message."""
    with _federation() as federation:
        settings = (str(_MEGABYTES), str(_ROUNDS), f"127.0.0.1:{federation.port}", str(len(sites)))
        federation.start("coordinator", sys.executable, _CLIENT, "server", *settings, **with_flower())
        federation.await_line("coordinator", "Requesting initial parameters")
        for site in sites:
            federation.start(site, sys.executable, _CLIENT, "flower", *settings, **with_flower())
        return _rounds_of(federation, sites)


def _rounds_of(federation: Loopback, sites: tuple[str, ...]) -> list[Sample]:
    coordinator, peaks = federation.processes["coordinator"], [0]

    def has_ended() -> bool:
        with suppress(OSError):
            peaks.extend(map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{coordinator.pid}/status").read_text())))
        return coordinator.poll() is not None

    eventually(has_ended, 900)
    for name in ("coordinator", *sites):
        federation.ended(name)
    starts = [float(each) for each in re.findall(r"(?m)^began (\S+)", federation.log(sites[0]))]
    return [Sample(round(end - start, 3), round(max(peaks) * 1.024e-3)) for start, end in itertools.pairwise(starts)]
