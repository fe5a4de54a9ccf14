"""A run's state as data for outputs, and as text for people."""

from typing import Any

from trainyard.diagnose.gpus import gpus_text
from trainyard.kube.kinds import Object
from trainyard.run_api import Placement, State, status_of
from trainyard.runs.federation import news_of, other_results
from trainyard.spec.volumes import files_folder

LOST = "Lost"
"""The state of a run that was submitted, but that the cluster no longer has."""


def summary(run: Object) -> dict[str, Any]:
    status = status_of(run)
    output = status.get("output")
    facts = {
        "state": str(status["state"]),
        "attempt": status["attempt"],
        "retry": status.get("retry"),
        "preemptions": status.get("preemptions"),
        "message": status.get("message"),
        "cause": status.get("cause"),
        "heldUntil": status.get("heldUntil"),
        "onFabric": status.get("onFabric"),
        "fallback": status.get("fallback"),
        "started": status.get("startedAt"),
        "finished": status.get("finishedAt"),
        "pods": [{key: value for key, value in pod.items() if key != "uid"} for pod in status.get("pods", [])],
        "output": output and {**output, "hostPath": f"{files_folder(output['volume'])}/{output['folder']}"},
        "results": status.get("results"),
        "metrics": status.get("metrics"),
    }
    return {key: value for key, value in facts.items() if value}


def _place_text(pod: Placement) -> str:
    return pod["node"] + (f" ({gpus_text(pod['gpus'], pod['simulated'])})" if pod["gpus"] else "")


def account(run: Object) -> str:
    """The state, and all that there is to know about it."""
    status, name = status_of(run), run["metadata"]["name"]
    message, output = status.get("message"), status.get("output")
    lines = [f"{name}: {status['state']} (attempt {status['attempt']})" + (f": {message}" if message else "")]
    if status["state"] == State.FAILED:
        lines += [f"  | {line}" for line in status.get("lastLines", [])]
    if "lastFailure" in status and status["state"] == State.RUNNING:
        lines.append(f"  retry {status['retry']}, since {status['lastFailure']}")
    if count := status.get("preemptions"):
        lines.append(f"  preempted {'once' if count == 1 else f'{count} times'}")
    if "heldUntil" in status:
        lines.append(f"  its pods stay for `trainyard shell` until {status['heldUntil']}, or `trainyard stop`")
    if pods := [pod for pod in status.get("pods", []) if pod.get("role") != "launcher"]:
        lines.append(f"  hosts: {', '.join(map(_place_text, pods))}")
    if fallback := status.get("fallback"):
        lines.append(f"  network: it fell back to TCP, since {fallback}")
    if output and "startedAt" in status:
        lines.append(f"  output: {output['folder']} on the volume {output['volume']}")
    if news := news_of(status):
        lines += [f"  federation: {news.progress}", *(f"    {line}" for line in news.lines())]
    elif metrics := status.get("metrics"):
        lines.append(f"  latest: {', '.join(f'{key} {value}' for key, value in metrics.items())}")
    lines += [f"  {key}: {value}" for key, value in other_results(status).items()]
    return "\n".join(lines)
