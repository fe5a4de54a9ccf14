"""Reading a pod's log: lines as the API gives them, each with its time in front."""

import re

_HELD = re.compile(r"trainyard-held (\d{1,3})$")


def time_of(line: str) -> str:
    """The kubelet writes UTC with a fixed width, so these sort as text."""
    return line.partition(" ")[0]


def text_of(line: str) -> str:
    """What a terminal would show: of a progress bar, the last state."""
    return line.partition(" ")[2].rstrip("\r").rpartition("\r")[2]


def held_status(line: str) -> int | None:
    """The exit status of a command whose pod stays for `hold_on_failure`."""
    found = _HELD.search(line) if "trainyard-held" in line else None
    return int(found[1]) if found else None
