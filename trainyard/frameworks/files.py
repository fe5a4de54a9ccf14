"""A pod's volumes, and the init container that puts the code and the output folder in place."""

import shlex
from typing import Any

from trainyard.frameworks.commands import literal
from trainyard.frameworks.overlay import without_empty
from trainyard.frameworks.setting import Setting, output_folder
from trainyard.launcher import script, under
from trainyard.run_api import ATTEMPT_ANNOTATION, PULL_CONTAINER
from trainyard.spec.run import RunSpec
from trainyard.spec.run_rules import OWN_FOLDER
from trainyard.spec.volumes import files_folder

CODE_FILE = "code.tar.gz"
CODE = f"{OWN_FOLDER}/code"
TOOLS = f"{OWN_FOLDER}/tools"
_CODE_MOUNT = {"name": "trainyard-code", "mountPath": CODE}
_PACKED_MOUNT = {"name": "trainyard-packed", "mountPath": f"{OWN_FOLDER}/packed"}
TOOLS_MOUNT = {"name": "trainyard-tools", "mountPath": TOOLS}
_SHM_MOUNT = {"name": "trainyard-shm", "mountPath": "/dev/shm"}

Items = list[dict[str, Any]]


def field_variable(name: str, path: str) -> dict[str, Any]:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def output_top(spec: RunSpec, volume: str) -> str:
    own = spec.mounts.get(volume)
    # Else where the hosts have it, so that a path that the job prints holds there too.
    return own.path if own and not (own.folder or own.read_only) else files_folder(volume)


def _volume_mounts(spec: RunSpec) -> Items:
    found: Items = [
        without_empty(
            {"name": name, "mountPath": each.path, "subPath": each.folder, "readOnly": each.read_only or None}
        )
        for name, each in spec.mounts.items()
    ]
    if spec.output and (whole := {"name": spec.output, "mountPath": output_top(spec, spec.output)}) not in found:
        found.append(whole)
    return sorted(found, key=lambda mount: mount["name"])


def mounts(spec: RunSpec, setting: Setting) -> Items:
    return [
        *_volume_mounts(spec),
        *([_SHM_MOUNT] if spec.defaults else []),
        *([_CODE_MOUNT] if setting.code_object else []),
    ]


def volumes(spec: RunSpec, setting: Setting, has_tools: bool) -> Items:
    code: Items = [
        {"name": _CODE_MOUNT["name"], "emptyDir": {}},
        {"name": _PACKED_MOUNT["name"], "configMap": {"name": setting.code_object}},
    ]
    # The default /dev/shm, of 64 MiB, starves data loaders. Among the tools are the variables, secrets and all.
    in_memory = [*([_SHM_MOUNT] if spec.defaults else []), *([TOOLS_MOUNT] if has_tools else [])]
    claims = {*spec.volumes, *filter(None, [spec.output, spec.shard.volume if spec.shard else None])}
    return [
        *({"name": volume, "persistentVolumeClaim": {"claimName": volume}} for volume in sorted(claims)),
        *({"name": mount["name"], "emptyDir": {"medium": "Memory"}} for mount in in_memory),
        *(code if setting.code_object else []),
    ]


def output_variables(spec: RunSpec, setting: Setting) -> Items:
    if not spec.output:
        return []
    folder = f"{literal(output_top(spec, spec.output))}/{output_folder(setting.name)}"
    return [
        field_variable("TRAINYARD_ATTEMPT", f"metadata.annotations['{ATTEMPT_ANNOTATION}']"),
        {"name": "TRAINYARD_OUTPUT", "value": f"{folder}/$(TRAINYARD_ATTEMPT)"},
    ]


def preparation(spec: RunSpec, setting: Setting, pulls_early: bool) -> Items:
    """The user's image needs no tools for this, and may run as any user."""
    steps: list[str] = []
    needed: Items = []
    variables = output_variables(spec, setting)
    if setting.code_object:
        steps.append(script("unpack_code"))
        needed += [_CODE_MOUNT, _PACKED_MOUNT]
    for name, mount in sorted(spec.mounts.items()):
        if mount.folder:
            whole = f"{OWN_FOLDER}/volumes/{name}"
            needed.append({"name": name, "mountPath": whole, "readOnly": mount.read_only})
            steps.append(shlex.join(under("folder", name, whole, mount.folder, "need" if mount.read_only else "make")))
    if spec.output:
        top = output_top(spec, spec.output)
        needed.append({"name": spec.output, "mountPath": top})
        if source := spec.resume_from:
            folder = source.rstrip("/") if "/" in source else f"{output_folder(source)}/*"
            variables.append({"name": "TRAINYARD_RESUME_FROM", "value": literal(f"{top}/{folder}")})
            variables.append(field_variable("TRAINYARD_HOST", "spec.nodeName"))
            steps.append(script("resume"))
        steps.append('mkdir -p "$TRAINYARD_OUTPUT"')
    if pulls_early:
        steps.append(f"cp /usr/bin/catatonit {TOOLS}/")
        needed.append(TOOLS_MOUNT)
    container = {
        "name": "trainyard",
        "image": setting.helper_image,
        "command": ["sh", "-ec", literal("\n".join(["umask 0", *steps]))],
        "env": variables,
        "volumeMounts": needed,
    }
    return [without_empty(container)] if steps else []


def early_pull(image: str | None) -> dict[str, Any]:
    """A worker's image would else be pulled only once the master runs, and so after the master's own pull."""
    return {
        "name": PULL_CONTAINER,
        "image": image,
        "command": [f"{TOOLS}/catatonit", "-V"],  # a static program, which runs in any image
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
        "volumeMounts": [TOOLS_MOUNT],
    }
