"""A site's requests to its coordinator. Nothing ever connects to a site."""

from __future__ import annotations

import json
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import Any

from trainyard.pod.federation.invitation import Invitation

LINK_OUTAGES = (OSError, HTTPException)
_SILENCE_SECONDS = 30
_HEARTBEAT_SECONDS = 3


class Link:
    def __init__(self, invitation: Invitation, patience: float) -> None:
        self.invitation, self._patience = invitation, patience
        trust = ssl.create_default_context(cadata=invitation.authority)
        trust.check_hostname = False  # that authority signs for the coordinator alone, at whatever address
        self._opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=trust))
        self._last_contact, self._is_away = time.monotonic(), False
        self._has_left = threading.Event()

    def request(self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> HTTPResponse:
        request = urllib.request.Request(f"https://{self.invitation.address}{path}", body, headers or {}, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.invitation.site}:{self.invitation.token}")
        try:
            answer: HTTPResponse = self._opener.open(request, timeout=_SILENCE_SECONDS)
        except urllib.error.HTTPError as error:
            if error.code in (HTTPStatus.FORBIDDEN, HTTPStatus.BAD_REQUEST):
                reason = error.read(10_000).decode(errors="replace")
                raise SystemExit(f"The coordinator refuses {self.invitation.site}: {reason}") from None
            raise
        except urllib.error.URLError as error:
            if isinstance(error.reason, ssl.SSLCertVerificationError):
                raise SystemExit(f"What answers at {self.invitation.address} did not issue this invitation.") from None
            raise
        self._last_contact = time.monotonic()
        return answer

    def unless_away(self, action: Callable[[], Any]) -> Any:
        """None after an outage. Only the coordinator can say what still is to do then."""
        try:
            outcome = action()
        except LINK_OUTAGES as error:
            diagnosis = (
                f"the coordinator at {self.invitation.address} does not answer: {getattr(error, 'reason', error)}"
            )
            if time.monotonic() - self._last_contact > self._patience:
                raise SystemExit(f"After {self._patience:.0f} s, {diagnosis}") from None
            self._tell(True, diagnosis)
            time.sleep(1)
            return None
        self._tell(False, "")
        return outcome

    def _tell(self, is_away: bool, diagnosis: str) -> None:
        if is_away != self._is_away:
            print("trainyard-result", json.dumps({"coordinator": diagnosis or "answers"}), flush=True)
        self._is_away = is_away

    def keep_alive(self) -> None:
        """So that the others wait for a site that trains, and not for one that is gone."""

        def beat() -> None:
            while not self._has_left.wait(_HEARTBEAT_SECONDS):
                self._try("/alive")

        threading.Thread(target=beat, daemon=True).start()

    def leave(self) -> None:
        self._has_left.set()
        self._try("/leave")

    def _try(self, path: str) -> None:
        with suppress(SystemExit, *LINK_OUTAGES):
            self.request("POST", path, b"").close()
