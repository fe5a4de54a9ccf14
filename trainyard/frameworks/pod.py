"""The pod template that every framework starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from trainyard.frameworks.commands import literal
from trainyard.frameworks.overlay import overlaid
from trainyard.run_api import ATTEMPT_ANNOTATION, GPU, RUN_LABEL, stem
from trainyard.spec.cluster import files_folder
from trainyard.spec.run import Role, RunSpec, Secret
from trainyard.spec.run_rules import OWN_FOLDER
from trainyard.spec.values import quantity_of

CODE_FILE = "code.tar.gz"
_CODE = f"{OWN_FOLDER}/code"
_PACKED = f"{OWN_FOLDER}/packed"
_TOOLS = f"{OWN_FOLDER}/tools"
_TOOLS_MOUNT = {"name": "trainyard-tools", "mountPath": _TOOLS}

RoleName = Literal["master", "worker"]


@dataclass(frozen=True)
class Setting:
    """What a job needs to know beyond the run's declaration."""

    name: str
    namespace: str
    image: str
    helper_image: str
    code_object: str | None
    """The ConfigMap that holds the packed code."""


def secret_name(run_name: str) -> str:
    return f"{stem(run_name)}-secrets"


def secret_key(path: tuple[str, ...]) -> str:
    return ".".join(path)


def output_folder(run_name: str) -> str:
    """Below the volume's top. Each attempt has a folder in it."""
    return f"runs/{run_name}"


def pod_template(
    spec: RunSpec, setting: Setting, role: RoleName, container: str, command: list[str], defaults: Mapping[str, str]
) -> dict[str, Any]:
    mounts = _volume_mounts(spec)
    main = {
        "name": container,
        "image": setting.image,
        "command": [literal(word) for word in command],
        "workingDir": spec.workdir or (_CODE if setting.code_object else None),
        "env": _output_variables(spec, setting) + _variables(spec, setting, role, defaults),
        "resources": _resources(spec.for_role(role), spec.gpus),
        "volumeMounts": [
            *mounts.values(),
            {"name": "trainyard-shm", "mountPath": "/dev/shm"},
            *([{"name": "trainyard-code", "mountPath": _CODE}] if setting.code_object else []),
        ],
    }
    pod = {
        # The command is then not the first process, which would ignore SIGTERM and reap no orphans.
        "shareProcessNamespace": True,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "initContainers": _preparation(spec, setting, role),
        "containers": [_without_empty(main)],
        "volumes": _volumes(setting, role, mounts),
        "tolerations": [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}] if spec.gpus else [],
        "affinity": _apart(setting.name) if spec.spread else None,
    }
    template: dict[str, Any] = overlaid({"spec": _without_empty(pod)}, spec.pod)
    return overlaid(template, spec.roles[role].pod) if role in spec.roles else template


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def _volume_mounts(spec: RunSpec) -> dict[str, dict[str, str]]:
    # Where the hosts have it, so that a path that the job prints holds there too.
    paths = ({spec.output: files_folder(spec.output)} if spec.output else {}) | spec.volumes
    return {volume: {"name": volume, "mountPath": path} for volume, path in sorted(paths.items())}


def _volumes(setting: Setting, role: RoleName, mounts: Mapping[str, object]) -> list[dict[str, Any]]:
    code = [
        {"name": "trainyard-code", "emptyDir": {}},
        {"name": "trainyard-packed", "configMap": {"name": setting.code_object}},
    ]
    return [
        *({"name": volume, "persistentVolumeClaim": {"claimName": volume}} for volume in mounts),
        {"name": "trainyard-shm", "emptyDir": {"medium": "Memory"}},  # the default 64 MiB starves data loaders
        *(code if setting.code_object else []),
        *([{"name": _TOOLS_MOUNT["name"], "emptyDir": {}}] if role == "worker" else []),
    ]


def _output_variables(spec: RunSpec, setting: Setting) -> list[dict[str, Any]]:
    if not spec.output:
        return []
    top = literal(_volume_mounts(spec)[spec.output]["mountPath"])
    attempt = {"fieldRef": {"fieldPath": f"metadata.annotations['{ATTEMPT_ANNOTATION}']"}}
    return [
        {"name": "TRAINYARD_ATTEMPT", "valueFrom": attempt},
        {"name": "TRAINYARD_OUTPUT", "value": f"{top}/{output_folder(setting.name)}/$(TRAINYARD_ATTEMPT)"},
    ]


def _variables(spec: RunSpec, setting: Setting, role: RoleName, defaults: Mapping[str, str]) -> list[dict[str, Any]]:
    def variable(name: str, value: str | Secret) -> dict[str, Any]:
        if isinstance(value, str):
            return {"name": name, "value": literal(value)}
        path = ("roles", role, "env", name) if name in spec.roles.get(role, Role()).env else ("env", name)
        return {
            "name": name,
            "valueFrom": {"secretKeyRef": {"name": secret_name(setting.name), "key": secret_key(path)}},
        }

    # CUDA images set this to `all`, which would show a pod the GPUs of others.
    hidden = {} if spec.gpus else {"NVIDIA_VISIBLE_DEVICES": "void"}
    return [variable(name, value) for name, value in sorted({**hidden, **defaults, **spec.for_role(role).env}.items())]


def _resources(role: Role, gpus: int) -> dict[str, Any]:
    memory = role.memory and quantity_of(role.memory)
    requests = _without_empty({"cpu": role.cpu, "memory": memory})
    limits = _without_empty({"memory": memory, GPU: str(gpus) if gpus else None})
    return _without_empty({"requests": requests, "limits": limits})


def _preparation(spec: RunSpec, setting: Setting, role: RoleName) -> list[dict[str, Any]]:
    """The user's image needs no tools for this, and may run as any user."""
    steps, mounts = [], []
    if setting.code_object:
        steps.append(f"tar --extract --gzip --touch --no-same-owner --file={_PACKED}/{CODE_FILE} --directory={_CODE}")
        mounts += [{"name": "trainyard-code", "mountPath": _CODE}, {"name": "trainyard-packed", "mountPath": _PACKED}]
    if spec.output and role == "master":  # workers start after it
        steps.append('mkdir -p "$TRAINYARD_OUTPUT"')
        mounts.append(_volume_mounts(spec)[spec.output])
    if role == "worker":
        steps.append(f"cp /usr/bin/catatonit {_TOOLS}/")
        mounts.append(_TOOLS_MOUNT)
    container = {
        "name": "trainyard",
        "image": setting.helper_image,
        "command": ["sh", "-c", " && ".join(["umask 0", *steps])],
        "env": _output_variables(spec, setting),
        "volumeMounts": mounts,
    }
    # A worker's image would else be pulled only once the master runs, and so after the master's own pull.
    # The program is a static one, which runs in any image.
    pull = {
        "name": "trainyard-pull",
        "image": setting.image,
        "command": [f"{_TOOLS}/catatonit", "-V"],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
        "volumeMounts": [_TOOLS_MOUNT],
    }
    return [*([_without_empty(container)] if steps else []), *([pull] if role == "worker" else [])]


def _apart(run_name: str) -> dict[str, Any]:
    term = {"labelSelector": {"matchLabels": {RUN_LABEL: run_name}}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
