"""The program that a pod runs for `shard`, on this machine's disk, at one size and at a quarter of it."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import Goal

_RANKS = 4
_PROGRAM = """
import json, sys, time
from trainyard.pod.volumes.shard import lay_out
started = time.perf_counter()
lay_out(json.loads(sys.argv[1]), 1, "")
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.perf_counter() - started, peak / 1000)
"""


def _add_files(folder: Path, quarter: int) -> None:
    for number in range(25_000 * quarter, 25_000 * (quarter + 1)):
        (folder / f"class-x{number // 1000}x").mkdir(exist_ok=True)
        (folder / f"class-x{number // 1000}x/sample-{number}.jpg").write_bytes(b"x" * (number % 97))


def _add_lines(folder: Path, _quarter: int) -> None:
    """One file is the hardest case: every part must be copied out of it."""
    with (folder / "corpus.txt").open("ab") as stream:
        for _ in range(250):
            stream.write((b"x" * 99 + b"\n") * 100_000)


def measure(rounds: int) -> list[Goal]:
    return [
        *_goals("100,000 files", "files", _add_files, rounds),
        *_goals("10 GB by lines", "lines", _add_lines, rounds),
    ]


def _goals(title: str, by: str, grow: Callable[[Path, int], None], rounds: int) -> list[Goal]:
    with tempfile.TemporaryDirectory(prefix="trainyard-bench-") as name:
        (data := Path(name, "data")).mkdir()
        samples = []
        for quarter in range(4):
            grow(data, quarter)
            if quarter in (0, 3):
                samples.append([_once(data, by) for _ in range(rounds)])
    small, large = ([round(seconds, 2) for seconds, _ in each] for each in samples)
    growth = round(statistics.median(large) / statistics.median(small) / 4, 2)
    return [
        Goal(f"sharding {title}, MB", round(max(peak for _, peak in samples[1])), 200, {}),
        Goal(
            f"sharding {title}, time over four times that of a quarter",
            growth,
            1.5,
            {"seconds": large, "quarter": small},
        ),
    ]


def _once(data: Path, by: str) -> tuple[float, float]:
    (parts := data.with_name("parts")).mkdir()
    os.sync()
    for file in data.glob("*.txt"):  # else only the smaller size would be read from memory
        with file.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    settings = {"top": str(data), "folder": None, "pattern": "*", "by": by, "header": False, "copies": None}
    given = json.dumps(settings | {"parts": str(parts), "pods": [[_RANKS, 1]]})
    *_, seconds, peak = subprocess.check_output([sys.executable, "-c", _PROGRAM, given], text=True, timeout=900).split()
    shutil.rmtree(parts)
    return float(seconds), float(peak)
