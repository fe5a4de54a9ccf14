"""Tells in a preview when each run that would be submitted starts."""

import functools
import math
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec

from trainyard.client.runs.declaration import Declaration
from trainyard.client.runs.listing import recent
from trainyard.client.runs.names_text import first_names
from trainyard.common.api.outlook import OUTLOOK_PATH, Claim, Outlook
from trainyard.common.api.run import CONTROLLER_NAME, SYSTEM_NAMESPACE, State, has_ended, status_of
from trainyard.common.api.team import PRIORITIES
from trainyard.common.diagnose.capacity import devices_in
from trainyard.common.diagnose.forecast import Forecast, after, forecast, grace_of, needs_of
from trainyard.common.kube.client import Kube, KubeError


class Forecaster:
    """Forecasts the runs of one preview. Each counts as submitted for those that are forecast after it."""

    def __init__(self, kube: Kube) -> None:
        self._kube, self._lock, self._submitted = kube, threading.Lock(), set[tuple[str, str]]()

    @functools.cached_property
    def _outlook(self) -> Outlook | None:
        try:
            answer = self._kube.proxy_request(SYSTEM_NAMESPACE, CONTROLLER_NAME, "GET", OUTLOOK_PATH)
            return msgspec.json.decode(answer, type=Outlook)
        except (KubeError, msgspec.DecodeError):  # this very `up` may install or repair the controller
            return None

    def text(self, declared: Declaration) -> str:
        """Returns the forecast in a few sentences, or an empty string if the cluster cannot tell."""
        key = declared.namespace, declared.name
        with self._lock:
            self._submitted.add(key)
            if declared.suspend:
                return "It is suspended, and does not start."
            if awaited := self._awaited(declared):
                return f"It joins the queue after {first_names(awaited)}."
            if (outlook := self._outlook) is None:
                return ""
            # Its last attempt makes way for it.
            outlook = replace(outlook, claims=[each for each in outlook.claims if (each.namespace, each.name) != key])
            found = forecast(_claim_of(declared, outlook), outlook)
            self._outlook = after(outlook, found)
            return _text(found, outlook.is_autoscaled)

    def _awaited(self, declared: Declaration) -> list[str]:
        def is_awaited(name: str) -> bool:
            if (declared.namespace, name) in self._submitted:
                return True
            live = recent(self._kube, name, declared.namespace)
            if name in declared.after:
                return not live or status_of(live)["state"] != State.SUCCEEDED
            return bool(live and not has_ended(live))

        return list(
            filter(is_awaited, dict.fromkeys(filter(None, [*declared.after, declared.options.get("resumeFrom")])))
        )


forecaster = functools.cache(Forecaster)


def _claim_of(declared: Declaration, outlook: Outlook) -> Claim:
    return Claim(
        declared.namespace,
        declared.name,
        PRIORITIES[declared.adjustable.get("priority", "normal")],
        "9999",  # after every time of the cluster's, whatever this machine's clock says
        declared.deadline_seconds + grace_of(declared.job) if declared.deadline_seconds else None,
        needs_of(declared.job, outlook.nodes),
        devices_in(declared.job) if declared.namespace in outlook.quotas else {},
    )


def _text(found: Forecast, is_autoscaled: bool) -> str:
    def names(claims: list[Claim]) -> str:
        own = found.claim.namespace
        return first_names(
            [each.name if each.namespace == own else f"{each.name} of {each.namespace}" for each in claims]
        )

    preempts = f"It preempts {names(found.victims)}. " if found.victims else ""
    if found.latest == 0:
        return f"{preempts}It starts when the preempted pods have ended." if preempts else "It starts now."
    if is_autoscaled:
        return f"{preempts}It waits for the autoscaler to add hosts."
    if not found.fits:
        return "It would not fit on the hosts that take runs now, even if they were idle. It may fit once more join."
    behind = f", behind {names(found.ahead[::-1])}" if found.ahead else ""
    place = f"{preempts}It waits as number {len(found.ahead) + 1} in the queue{behind}."
    if found.latest is None:
        return place
    if math.isinf(found.latest):
        return f"{place} It has no latest start, since it waits for runs with no `deadline`."
    minutes = math.ceil(found.latest / 60)
    span = f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min"
    moment = datetime.now(UTC) + timedelta(minutes=minutes)
    return f"{place} By the others' deadlines it starts within {span}, at {moment:%Y-%m-%d %H:%M} UTC."
