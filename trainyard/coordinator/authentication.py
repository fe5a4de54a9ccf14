"""Who may take part."""

import hmac
from pathlib import Path

from trainyard.coordinator.keys import token_of


class RefusalError(Exception):
    """Ends the site's run, with this message."""


class SiteAuthenticator:
    """The folder is a mounted Secret, whose list of sites changes while the run goes on."""

    def __init__(self, folder: Path) -> None:
        self.key, self._file = (folder / "key").read_text(), folder / "sites"

    @property
    def names(self) -> list[str]:
        return self._file.read_text().split()

    def admit(self, authorization: str) -> str:
        name, _, token = authorization.removeprefix("Bearer ").partition(":")
        if not hmac.compare_digest(token.encode(), token_of(self.key, name).encode()):
            raise RefusalError("it has no invitation to this federation.")
        if name not in self.names:
            raise RefusalError("it is not among the federation's `sites`, so its invitation is revoked.")
        return name
