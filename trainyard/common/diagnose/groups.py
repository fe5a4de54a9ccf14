"""Checks whether a run's ranks have formed one process group, from what each pod's supervisor reports."""

from collections.abc import Mapping, Sequence

from trainyard.common.diagnose.first_failure import title
from trainyard.common.diagnose.pods import Pod
from trainyard.pod.api import GroupReport

# Ranks take a while to import their framework.
JOINING_SECONDS = 30


def group_problem(pods: Sequence[Pod], reports: Mapping[str, GroupReport], seconds: float | None) -> str:
    """Returns what is wrong with the group, or an empty string. `seconds` is the time run, or None after the end."""
    by_pod = {pod.uid: reports[pod.uid] for pod in pods if pod.uid in reports}
    if joined := [each for each in by_pod.values() if each["state"] == "joined"]:
        size, wanted = max(each["size"] for each in joined), joined[0]["wanted"]
        is_right = size in wanted or not wanted
        return "" if is_right else f"its ranks formed a group of {size}, and the run has {wanted[0]}."
    if not by_pod or (seconds is not None and seconds < JOINING_SECONDS):
        return ""
    missing = [pod for pod in pods if by_pod.get(pod.uid, {"state": "alone"})["state"] == "alone"]
    if len(missing) == len(pods):
        return "its ranks never formed a group, so each worked alone." if seconds is None else _NOT_YET
    formed = "never formed a group" if seconds is None else "have not formed a group"
    return f"its ranks {formed}: " + (f"the others wait for {title(missing[0])}." if missing else "they wait to meet.")


_NOT_YET = "its ranks have not formed a group so far, so each works alone."
