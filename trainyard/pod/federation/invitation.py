"""What a coordinator gives a site. Sites keep it in their stack files, so its form never changes."""

from __future__ import annotations

import base64
import json
from typing import NamedTuple

INVITATION_PREFIX = "trainyard-invitation-1."


class Invitation(NamedTuple):
    address: str
    site: str
    token: str
    authority: str
    """The certificate that signs the coordinator's, as PEM."""

    def text(self) -> str:
        return INVITATION_PREFIX + base64.urlsafe_b64encode(json.dumps(self._asdict()).encode()).decode()

    def __repr__(self) -> str:
        return f"the invitation of {self.site} to {self.address}"


def invitation_in(text: str) -> Invitation:
    """A mail program may have wrapped it."""
    word = "".join(text.replace("\ufeff", "").split())
    if not word.startswith(INVITATION_PREFIX):
        raise ValueError(f"it does not start with {INVITATION_PREFIX}")
    try:
        return Invitation(**json.loads(base64.urlsafe_b64decode(word[len(INVITATION_PREFIX) :])))
    except (ValueError, TypeError):
        raise ValueError("it was cut short or altered") from None
