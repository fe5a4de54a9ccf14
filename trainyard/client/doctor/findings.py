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
    check: str
    subject: str
    level: Level
    message: str

    @classmethod
    def of(cls, check: str, subject: str, diagnosis: str | None, level: Level = Level.PROBLEM) -> Self:
        return cls(check, subject, level if diagnosis else Level.OK, diagnosis or "")


def text(findings: list[Finding]) -> str:
    said = [each for level in Level for each in findings if each.level is level and each.message]
    troubled = {each.check for each in findings if each.level in (Level.PROBLEM, Level.WARNING)}
    sound = [check for check in dict.fromkeys(each.check for each in findings) if check not in troubled]
    lines = [f"{each.level}: {each.subject}: {each.check}: {each.message}" for each in said]
    return "\n".join([*lines, *([f"Sound: {', '.join(sound)}."] if sound else [])])
