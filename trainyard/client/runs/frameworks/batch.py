"""Renders a run as a plain Job. If it has several pods, each knows its rank, and they do not talk to each other."""

from typing import Any

from trainyard.client.runs.render.commands import command_words, supervised
from trainyard.client.runs.render.context import RenderContext
from trainyard.client.runs.render.pod import Start, pod_template
from trainyard.client.runs.render.sharding import sharding
from trainyard.common.api.run import BATCH_INDEX_LABEL
from trainyard.spec.derive.roles import for_role, pod_counts
from trainyard.spec.run import RunSpec


def batch_spec(spec: RunSpec, context: RenderContext) -> dict[str, Any]:
    """Returns the `spec` of the run's batch Job."""
    own, pods = for_role(spec, "worker"), pod_counts(spec)["worker"]
    words = supervised(own, command_words(own))
    if spec.defaults:
        rank = {"RANK": f"metadata.labels['{BATCH_INDEX_LABEL}']"}
        start = Start(words, {"WORLD_SIZE": str(pods), "PYTHONUNBUFFERED": "1"}, rank)
    else:
        start = Start(words)
    template = pod_template(own, context, "worker", start, sharding(spec, context, "worker"))
    template["spec"].setdefault("restartPolicy", own.restart or "Never")
    fields: dict[str, Any] = {}
    if spec.defaults:
        fields["backoffLimit"] = 3 * pods if own.restart == "OnFailure" else 0
    if spec.defaults or pods > 1:
        fields |= {"completionMode": "Indexed", "completions": pods, "parallelism": pods}
    return fields | {"template": template}
