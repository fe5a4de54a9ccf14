"""What a check has found."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self


class Level(StrEnum):
    PROBLEM = "problem"
    WARNING = "warning"
    NOTE = "note"
    OK = "ok"


@dataclass(frozen=True)
class Finding:
    """Holds the result of one check on one subject, such as a host."""

    check: str
    subject: str
    level: Level
    message: str

    @classmethod
    def of(cls, check: str, subject: str, diagnosis: str | None, level: Level = Level.PROBLEM) -> Self:
        """Returns a finding of this level if there is a diagnosis, and otherwise one that is OK."""
        return cls(check, subject, level if diagnosis else Level.OK, diagnosis or "")


def text(findings: list[Finding]) -> str:
    """Formats the findings with the most serious first, and then names the checks that passed."""
    shown = [each for level in Level for each in findings if each.level is level and each.message]
    failed = {each.check for each in findings if each.level in (Level.PROBLEM, Level.WARNING)}
    passed = [check for check in dict.fromkeys(each.check for each in findings) if check not in failed]
    lines = [f"{each.level}: {each.subject}: {each.check}: {each.message}" for each in shown]
    return "\n".join([*lines, *([f"Sound: {', '.join(passed)}."] if passed else [])])
