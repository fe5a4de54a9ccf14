"""What the coordinator knows of one site."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat

from trainyard.pod.federation.tensor_file import Layout

# A site is heard from every 3 s, unless its framework holds Python's lock.
_ABSENT_AFTER_SECONDS = 30
_LONGEST_NOTE = 300


class Report(BaseModel):
    examples: int = Field(ge=1, le=2**53)
    metrics: dict[Annotated[str, Field(pattern=r"^[-\w]{1,32}$")], FiniteFloat] = Field(max_length=16)


@dataclass
class SiteFacts:
    heard: float = -math.inf
    layout: Layout | None = None
    refusal: str | None = None
    update: tuple[Path, Report] | None = None
    """For the round in hand."""
    is_left_out: bool = False
    spoilt_updates: int = 0
    """In a row."""
    is_done: bool = False
    note: str = ""
    last_round: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    bytes_up: int = 0
    bytes_down: int = 0

    @property
    def is_present(self) -> bool:
        return time.monotonic() - self.heard < _ABSENT_AFTER_SECONDS

    @property
    def is_awaited(self) -> bool:
        return self.is_present and not (self.update or self.is_left_out or self.refusal)

    def kept(self) -> dict[str, Any]:
        """What outlives a restart."""
        return {key: getattr(self, key) for key in ("last_round", "metrics", "bytes_up", "bytes_down", "note")}

    def shown(self) -> dict[str, Any]:
        states = {
            "refused": self.refusal,
            "done": self.is_done,
            "delivered": self.update,
            "absent": not self.is_present,
            "left out": self.is_left_out,
            "present": True,
        }
        return {
            "state": next(state for state, holds in states.items() if holds),
            "round": self.last_round,
            "loss": self.metrics.get("loss"),
            "bytes_up": self.bytes_up,
            "bytes_down": self.bytes_down,
            "note": self.note[:_LONGEST_NOTE],
        }
