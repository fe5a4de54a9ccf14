"""Reading a pod's log: lines as the API gives them, each with its time in front."""

import json
import re
from contextlib import suppress

from trainyard.pod.api import EVENT_MARK, GROUP_MARK, GroupReport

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


def is_internal(line: str) -> bool:
    """Tells whether the supervisor wrote the line for the controller, and not for people."""
    return line.partition(" ")[2].startswith((f"{GROUP_MARK} ", f"{EVENT_MARK} ")) or held_status(line) is not None


def group_report(line: str) -> GroupReport | None:
    mark, _, text = line.partition(" ")[2].partition(" ")
    with suppress(ValueError, TypeError, KeyError):
        if mark == GROUP_MARK and (told := json.loads(text)):
            return GroupReport(state=str(told["state"]), size=int(told["size"]), wanted=list(map(int, told["wanted"])))
    return None
