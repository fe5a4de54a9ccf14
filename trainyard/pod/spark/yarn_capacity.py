"""Checks whether YARN's hosts can hold an application. One that does not fit would wait for ever, in silence."""

from __future__ import annotations

import math
import re

_STEP_MIB = 128


def _mebibytes(size: str) -> int:
    found = re.fullmatch(r"(\d+)([mgt]?)b?", size.strip().lower())
    return int(found[1]) * 1024 ** "mgt".index(found[2] or "m") if found else 0  # Spark reports an invalid size


def _containers(conf: dict[str, str]) -> dict[str, tuple[int, int]]:
    """Returns, for each kind of container, how many are needed and the MiB of each."""

    def count(key: str) -> int:
        return int(conf[key]) if conf[key].isdigit() else 0

    def with_overhead(part: str) -> int:
        heap = _mebibytes(conf[f"spark.{part}.memory"])
        overhead = _mebibytes(conf.get(f"spark.{part}.memoryOverhead", "")) or max(384, heap // 10)
        return math.ceil((heap + overhead) / _STEP_MIB) * _STEP_MIB

    found = {
        "driver": (1, with_overhead("driver")),
        "executor": (count("spark.executor.instances"), with_overhead("executor")),
    }
    if "spark.angel.master.memory" in conf:
        found["Angel master"] = 1, _mebibytes(conf["spark.angel.master.memory"])
        found["server"] = count("spark.ps.instances"), _mebibytes(conf["spark.ps.memory"])
    return found


def shortage(conf: dict[str, str], hosts_mib: list[int]) -> str | None:
    """Returns why the application does not fit in the hosts' memory, or None if no shortage is found."""
    wanted = _containers(conf)
    for kind, (_, size) in wanted.items():
        if size > max(hosts_mib):
            return f"one {kind} needs {size:,} MiB, and no host has over {max(hosts_mib):,} for YARN. Ask for less."
    total = sum(count * size for count, size in wanted.values())
    if total > sum(hosts_mib):
        parts = ", ".join(f"{kind}: {count} of {size:,}" for kind, (count, size) in wanted.items())
        return f"the run needs {total:,} MiB ({parts}), and YARN has {sum(hosts_mib):,}. Ask for less, or add hosts."
    return None
