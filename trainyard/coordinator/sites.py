"""What the coordinator knows of one site."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat

from trainyard.pod.federation.tensor_file import Layout

# A site sends a heartbeat every 3 s, unless its framework holds the GIL.
_ABSENT_AFTER_SECONDS = 30
_LONGEST_NOTE = 300


class Report(BaseModel):
    examples: int = Field(ge=1, le=2**53)
    metrics: dict[Annotated[str, Field(pattern=r"^[-\w]{1,32}$")], FiniteFloat] = Field(max_length=16)


@dataclass
class SiteState:
    heard: float = -math.inf
    """The `time.monotonic()` of the site's last request."""
    layout: Layout | None = None
    refusal: str | None = None
    update: tuple[Path, Report] | None = None
    """The weights file and the report that the site has delivered for the current round."""
    is_left_out: bool = False
    spoilt_updates: int = 0
    """How many of its updates in a row held NaN or infinity."""
    is_done: bool = False
    note: str = ""
    last_round: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    bytes_up: int = 0
    bytes_down: int = 0

    @property
    def is_present(self) -> bool:
        """Tells whether the site has made a request recently, and has not left since."""
        return time.monotonic() - self.heard < _ABSENT_AFTER_SECONDS

    @property
    def is_awaited(self) -> bool:
        """Tells whether the current round should wait for this site's weights."""
        return self.is_present and not (self.update or self.is_left_out or self.refusal)

    def kept(self) -> dict[str, Any]:
        """Returns the fields that are saved with each round, and so outlive a restart."""
        return {key: getattr(self, key) for key in ("last_round", "metrics", "bytes_up", "bytes_down", "note")}

    def shown(self) -> dict[str, Any]:
        """Returns the site's entry in the federation's status."""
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
