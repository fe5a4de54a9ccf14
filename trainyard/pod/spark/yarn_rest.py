"""Sends HTTP requests to Hadoop's servers."""

from __future__ import annotations

import json
import time
import urllib.error
import urllib.request
from http.client import HTTPException, HTTPResponse
from typing import Any

OUTAGES = (OSError, HTTPException, ValueError)
_REST = "/ws/v1/cluster/"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def open_url(url: str, kind: str = "application/json") -> HTTPResponse:
    """Opens a URL without any proxy. `kind` is the media type to accept."""
    answer: HTTPResponse = _DIRECT.open(urllib.request.Request(url, headers={"Accept": kind}), timeout=30)
    return answer


def request_json(url: str) -> Any:
    with open_url(url) as answer:
        return json.load(answer)


def request_with_retries(url: str, seconds: float) -> Any:
    """Returns YARN's JSON answer, retrying for `seconds`, since applications outlive a ResourceManager restart."""
    deadline, has_printed = time.monotonic() + seconds, False
    while True:
        try:
            # A starting ResourceManager answers before it has recovered its applications, and lists none.
            if request_json(url.partition(_REST)[0] + f"{_REST}info")["clusterInfo"].get("haState") == "INITIALIZING":
                raise ConnectionError("it is starting")
            return request_json(url)
        except OUTAGES as error:
            is_refusal = isinstance(error, urllib.error.HTTPError) and error.code < 500
            if is_refusal or time.monotonic() > deadline:
                raise SystemExit(f"YARN does not answer {url}: {error}") from None
            if not has_printed:
                print(f"waiting for YARN: {error}")
            has_printed = True
            time.sleep(1)
