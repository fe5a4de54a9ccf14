"""What `federation` adds to a run of any framework."""

import json
from typing import Any

from trainyard.client.pod_programs import program_text
from trainyard.client.runs.render.context import RenderContext, secret_name
from trainyard.common.api.run import DOMAIN
from trainyard.pod.api import OWN_FOLDER
from trainyard.spec.derive.roles import kind_of
from trainyard.spec.derive.variables import escape_variables
from trainyard.spec.federation import COORDINATOR, INVITATION, KEY, SITES, Coordinate, Join
from trainyard.spec.rules.federation import coordinator_settings, join_settings_of
from trainyard.spec.run import RunSpec
from trainyard.spec.values import seconds_of

ADAPTER_FILE = "trainyard_federation.py"
_FOLDER = f"{OWN_FOLDER}/federation"
_ADAPTER_ANNOTATION = f"{DOMAIN}/adapter"
_OWN_PORT = 8443


def adapter() -> str:
    """Returns the source of the module `trainyard_federation`, which a participant's code imports."""
    return program_text("site_adapter")


def site_variables(join: Join, invitation_file: str) -> dict[str, str]:
    """Returns the environment variable that configures `trainyard_federation` at a site."""
    settings = join.model_dump(include={"address", "metrics", "mapping"})
    settings |= {"invitation": invitation_file, "patience": seconds_of(join.patience)}
    return {"TRAINYARD_FEDERATION": json.dumps(settings, sort_keys=True)}


def coordinator_variables(given: Coordinate, secrets: str, listen: str, port: int) -> dict[str, str]:
    """Returns the environment variable that configures the coordinator. `secrets` is the folder with its key."""
    plan = given.model_dump(include={"rounds", "local_steps", "least_sites", "strategy", "learning_rate"})
    plan["patience"] = seconds_of(given.patience)
    return {"TRAINYARD_FEDERATION": json.dumps({"plan": plan, "secrets": secrets, "listen": listen, "port": port})}


def served_port(spec: RunSpec) -> int:
    """Returns the port on which the coordinator listens in its pod."""
    return spec.ports[0] if spec.ports else _OWN_PORT


def federated(spec: RunSpec) -> RunSpec:
    """Returns the run with the `env` and `setup` that its part in a federation needs, if it has one."""
    if (settings := coordinator_settings(spec)) and spec.command == COORDINATOR:
        variables = coordinator_variables(settings, _FOLDER, "0.0.0.0", served_port(spec))
        return spec.model_copy(update={"env": spec.env | variables})
    if (join := join_settings_of(spec)) is None:
        return spec
    if not join.invitation:
        return spec.model_copy(update={"env": spec.env | {"TRAINYARD_COORDINATOR": join.address}})
    # Setting PYTHONPATH in `env` would replace the image's value. Only a shell can add to it.
    setup = [f'export PYTHONPATH="{_FOLDER}${{PYTHONPATH:+:$PYTHONPATH}}"', *filter(None, [spec.setup])]
    variables = {name: escape_variables(text) for name, text in site_variables(join, f"{_FOLDER}/invitation").items()}
    return spec.model_copy(update={"env": spec.env | variables, "setup": "\n".join(setup)})


def federation_overlay(spec: RunSpec, context: RenderContext) -> dict[str, Any]:
    """Returns the pod overlay that mounts the federation's secrets and, at a site, `trainyard_federation`.

    The secrets are files and not variables, because the list of sites must be able to change in a running pod.
    """
    if not (spec.federation and (secrets := spec.federation.secrets())):
        return {}
    keys = [KEY, SITES] if KEY in secrets else [INVITATION]
    items = [{"key": key, "path": key.partition(".")[2]} for key in keys]
    sources: list[dict[str, Any]] = [{"secret": {"name": secret_name(context.name), "items": items}}]
    mount = {"name": "trainyard-federation", "mountPath": _FOLDER, "readOnly": True}
    pod = {
        "containers": [{"name": spec.container or kind_of(spec), "volumeMounts": [mount]}],
        "volumes": [{"name": mount["name"], "projected": {"sources": sources}}],
    }
    if KEY in secrets:
        return {"spec": pod}
    field = {"fieldPath": f"metadata.annotations['{_ADAPTER_ANNOTATION}']"}
    sources.append({"downwardAPI": {"items": [{"path": ADAPTER_FILE, "fieldRef": field}]}})
    return {"metadata": {"annotations": {_ADAPTER_ANNOTATION: adapter()}}, "spec": pod}
