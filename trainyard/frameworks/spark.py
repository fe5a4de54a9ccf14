"""Spark and Angel: a plain Job, whose pod submits the application to YARN and follows it."""

import json
from typing import Any

from trainyard.frameworks.commands import supervised
from trainyard.frameworks.files import output_top
from trainyard.frameworks.overlay import overlaid
from trainyard.frameworks.pod import Start, pod_template
from trainyard.frameworks.setting import Setting
from trainyard.frameworks.sharding import sharding
from trainyard.launcher import python
from trainyard.run_api import YARN_LABEL
from trainyard.spec.run import RunSpec
from trainyard.spec.spark import settings_of
from trainyard.spec.volumes import hadoop_folder, variable_for

_FIELDS = {"TRAINYARD_JOB": "metadata.labels['batch.kubernetes.io/controller-uid']"}
_BY_SIGNAL = [137, 143]


def spark_spec(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    volume = str(spec.output)
    plan = spec.model_dump(include={"application", "main_class", "jars", "py_files", "files", "archives"}) | {
        "name": setting.name,
        "args": spec.args or [],
        "conf": settings_of(spec),
        "env": sorted(spec.env),
        "inputs": sorted(spec.inputs),
        "top": output_top(spec, volume),
        "variables": {purpose.lower(): variable_for(purpose, volume) for purpose in ("URL", "YARN")},
    }
    words = supervised(spec, python("submit_spark", json.dumps(plan), interpreter="python3"))
    start = Start(words, {"HADOOP_CONF_DIR": hadoop_folder(volume), "PYTHONUNBUFFERED": "1"}, _FIELDS)
    own = spec.model_copy(update={"args": None})
    template = pod_template(own, setting, "worker", start, sharding(own, setting, "worker"))
    # A pod that was killed or evicted is replaced, and finds the application again. That is no retry.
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
