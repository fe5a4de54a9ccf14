"""Spark and Angel: a plain Job, whose pod submits the application to YARN and follows it."""

import json
from typing import Any

from trainyard.client.pod_programs import python_command
from trainyard.client.runs.render.commands import supervised
from trainyard.client.runs.render.context import RenderContext
from trainyard.client.runs.render.files import output_top
from trainyard.client.runs.render.overlay import overlaid
from trainyard.client.runs.render.pod import Start, pod_template
from trainyard.client.runs.render.sharding import sharding
from trainyard.common.api.run import YARN_LABEL
from trainyard.spec.platform.volumes import hadoop_folder, variable_for
from trainyard.spec.rules.spark import settings_of
from trainyard.spec.run import RunSpec

_FIELDS = {"TRAINYARD_JOB": "metadata.labels['batch.kubernetes.io/controller-uid']"}
_BY_SIGNAL = [137, 143]


def spark_spec(spec: RunSpec, context: RenderContext) -> dict[str, Any]:
    """Returns the `spec` of the Job whose pod runs `submit_spark`."""
    volume = str(spec.output)
    plan = spec.model_dump(include={"application", "main_class", "jars", "py_files", "files", "archives"}) | {
        "name": context.name,
        "args": spec.args or [],
        "conf": settings_of(spec),
        "env": sorted(spec.env),
        "inputs": sorted(spec.inputs),
        "top": output_top(spec, volume),
        "variables": {purpose.lower(): variable_for(purpose, volume) for purpose in ("URL", "YARN")},
    }
    words = supervised(spec, python_command("submit_spark", json.dumps(plan), interpreter="python3"))
    start = Start(words, {"HADOOP_CONF_DIR": hadoop_folder(volume), "PYTHONUNBUFFERED": "1"}, _FIELDS)
    own = spec.model_copy(update={"args": None})
    template = pod_template(own, context, "worker", start, sharding(own, context, "worker"))
    # A pod that was killed or evicted is replaced, and finds the application again. That does not count as a retry.
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": _BY_SIGNAL}},
    ]
    return {
        "backoffLimit": 10,
        "podFailurePolicy": {"rules": rules},
        "template": overlaid(
            template, {"metadata": {"labels": {YARN_LABEL: "true"}}, "spec": {"restartPolicy": "Never"}}
        ),
    }
