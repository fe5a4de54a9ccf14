"""Checks that a request comes from an invited site."""

import hmac
from pathlib import Path

from trainyard.coordinator.keys import token_of


class RefusalError(Exception):
    """Refuses a site's request. The site's run ends with this message."""


class SiteAuthenticator:
    """Checks sites' tokens against a mounted Secret, whose list of sites may change while the coordinator runs."""

    def __init__(self, folder: Path) -> None:
        self.key, self._file = (folder / "key").read_text(), folder / "sites"

    @property
    def names(self) -> list[str]:
        """Returns the sites that are invited now."""
        return self._file.read_text().split()

    def admit(self, authorization: str) -> str:
        """Returns the site that an Authorization header identifies, or raises `RefusalError`."""
        name, _, token = authorization.removeprefix("Bearer ").partition(":")
        if not hmac.compare_digest(token.encode(), token_of(self.key, name).encode()):
            raise RefusalError("it has no invitation to this federation.")
        if name not in self.names:
            raise RefusalError("it is not among the federation's `sites`, so its invitation is revoked.")
        return name
