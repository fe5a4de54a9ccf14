"""Finds stale runs: those whose input came from an older attempt of a run that they come after."""

from collections.abc import Mapping

from trainyard.common.api.run import State, status_of
from trainyard.common.kube.kinds import Object


def stale_runs(runs: Mapping[str, Object]) -> dict[str, str]:
    """Returns a sentence for each stale run, by name, including runs that are stale through other runs."""
    found = {
        name: f"it rests on old input: {earlier} has been started again, as attempt {runs[earlier]['spec']['attempt']}."
        for name, run in runs.items()
        for earlier in run["spec"]["after"]
        if earlier in runs and _is_newer(runs[earlier], run)
    }
    unvisited = list(found)
    for stale in unvisited:
        for name, run in runs.items():
            if name not in found and stale in run["spec"]["after"] and status_of(run)["state"] != State.WAITING:
                found[name] = f"it comes after {stale}, which rests on old input."
                unvisited.append(name)
    return found


def _is_newer(earlier: Object, run: Object) -> bool:
    own, other = status_of(run), status_of(earlier)
    if own["state"] == State.WAITING:
        return False
    if taken := [
        own["inputs"][key]
        for key, name in run["spec"].get("inputs", {}).items()
        if key in own.get("inputs", {}) and name == earlier["metadata"]["name"]
    ]:
        return taken[0] != other.get("output")
    return "startedAt" in own and (other["state"] != State.SUCCEEDED or other["submittedAt"] > own["startedAt"])
