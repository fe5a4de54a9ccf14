"""The invitation that a coordinator gives a site. Sites keep it in their stack files, so its format never changes."""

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
    """The CA certificate that signs the coordinator's certificate, as PEM."""

    def text(self) -> str:
        """Encodes the invitation as one word, which `invitation_in` parses."""
        return INVITATION_PREFIX + base64.urlsafe_b64encode(json.dumps(self._asdict()).encode()).decode()

    def __repr__(self) -> str:
        return f"the invitation of {self.site} to {self.address}"


def invitation_in(text: str) -> Invitation:
    """Parses an invitation, or raises ValueError. Whitespace is ignored, since a mail program may wrap the text."""
    word = "".join(text.replace("\ufeff", "").split())
    if not word.startswith(INVITATION_PREFIX):
        raise ValueError(f"it does not start with {INVITATION_PREFIX}")
    try:
        return Invitation(**json.loads(base64.urlsafe_b64decode(word[len(INVITATION_PREFIX) :])))
    except (ValueError, TypeError):
        raise ValueError("it was cut short or altered") from None
