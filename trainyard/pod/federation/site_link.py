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
        ssl_context = ssl.create_default_context(cadata=invitation.authority)
        ssl_context.check_hostname = False  # the CA signs only for the coordinator, whatever its address
        self._opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=ssl_context))
        self._last_contact, self._is_away = time.monotonic(), False
        self._has_left = threading.Event()

    def request(self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> HTTPResponse:
        """Sends an authenticated request. Exits if the coordinator refuses it, or its certificate is not trusted."""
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

    def try_request(self, action: Callable[[], Any]) -> Any:
        """Returns the action's result, or None if the coordinator is unreachable. Exits when `patience` runs out.

        It does not retry, since only the coordinator can say what is left to do after an outage.
        """
        try:
            outcome = action()
        except LINK_OUTAGES as error:
            diagnosis = (
                f"the coordinator at {self.invitation.address} does not answer: {getattr(error, 'reason', error)}"
            )
            if time.monotonic() - self._last_contact > self._patience:
                raise SystemExit(f"After {self._patience:.0f} s, {diagnosis}") from None
            self._report_outage(True, diagnosis)
            time.sleep(1)
            return None
        self._report_outage(False, "")
        return outcome

    def _report_outage(self, is_away: bool, diagnosis: str) -> None:
        if is_away != self._is_away:
            print("trainyard-result", json.dumps({"coordinator": diagnosis or "answers"}), flush=True)
        self._is_away = is_away

    def keep_alive(self) -> None:
        """Starts to send heartbeats, so that a round waits for a site that trains but not for one that is gone."""

        def beat() -> None:
            while not self._has_left.wait(_HEARTBEAT_SECONDS):
                self._try("/alive")

        threading.Thread(target=beat, daemon=True).start()

    def leave(self) -> None:
        """Stops the heartbeats, and tells the coordinator, if it can be reached, that this site has left."""
        self._has_left.set()
        self._try("/leave")

    def _try(self, path: str) -> None:
        with suppress(SystemExit, *LINK_OUTAGES):
            self.request("POST", path, b"").close()
