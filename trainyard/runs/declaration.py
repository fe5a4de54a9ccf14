"""A run as it is submitted: its job, and the fingerprint that decides whether it trains again."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trainyard.artifacts.catalog import HELPER_REFERENCE, reference, run_image
from trainyard.artifacts.image import Image
from trainyard.frameworks.pod import Setting, output_folder
from trainyard.frameworks.pytorch import pytorch_job
from trainyard.run_api import Output, stem
from trainyard.spec.code import snapshot
from trainyard.spec.job_modules import ResolvedRun
from trainyard.spec.run import is_secret
from trainyard.spec.stack import Stack
from trainyard.spec.values import quantity_of, seconds_of
from trainyard.system.files import digest_of

_CAN_CHANGE = ("wait", "retries", "deadline")


@dataclass(frozen=True)
class Declaration:
    """Its fields are a resource's inputs, and so stand in users' Pulumi state."""

    name: str
    namespace: str
    owner: str
    fingerprint: str
    job: dict[str, Any]
    after: list[str]
    retries: int
    deadline_seconds: int
    code_digest: str = ""
    code_folder: str = ""
    """Relative to the project's root."""
    output: Output | None = None


def code_object(run_name: str, digest: str) -> str:
    return f"{stem(run_name)}-code-{digest}"


def owner_of(stack_name: str) -> str:
    return f"trainyard/{stack_name}"


def fingerprint(authored: Mapping[str, Any], earlier: list[str]) -> str:
    """Never change what this returns for a given declaration: every finished run would train again."""
    fixed = {key: value for key, value in authored.items() if key not in _CAN_CHANGE}
    return "v1:" + digest_of([_normal(fixed), sorted(earlier)])[:32]


def _normal(section: Mapping[str, Any]) -> dict[str, Any]:
    """Without secrets' values, and with one spelling for what has several."""
    normal = dict(section)
    if "env" in normal:
        normal["env"] = {name: {"secure": ""} if is_secret(value) else value for name, value in normal["env"].items()}
    if normal.get("memory"):
        normal["memory"] = quantity_of(normal["memory"])
    if "after" in normal:
        normal["after"] = sorted(set(normal["after"]))
    if "roles" in normal:
        normal["roles"] = {name: _normal(role) for name, role in normal["roles"].items()}
    return {key: value for key, value in normal.items() if value not in (None, {}, [])}


def run_images(stack: Stack) -> dict[str, Image]:
    """Those that are built here, by the name that runs use."""
    names = {run.spec.built_image for run in stack.runs.values()}
    return {name: run_image(stack.project, name) for name in sorted(filter(None, names))}


def declarations(stack: Stack) -> dict[str, Declaration]:
    images = run_images(stack)
    declared: dict[str, Declaration] = {}
    for name, run in stack.runs.items():
        image = reference(images[run.spec.built_image]) if run.spec.built_image else str(run.spec.image)
        declared[name] = _declare(stack, run, image, [declared[each].fingerprint for each in set(run.spec.after)])
    return declared


def _declare(stack: Stack, run: ResolvedRun, image: str, earlier: list[str]) -> Declaration:
    spec, namespace = run.spec, stack.site.cluster.namespace
    digest = snapshot(run.code_folder).digest if run.code_folder else ""
    setting = Setting(run.name, namespace, image, HELPER_REFERENCE, code_object(run.name, digest) if digest else None)
    return Declaration(
        name=run.name,
        namespace=namespace,
        owner=owner_of(stack.name),
        fingerprint=fingerprint(run.authored, earlier),
        job=pytorch_job(spec, setting),
        after=sorted(set(spec.after)),
        retries=spec.retries,
        deadline_seconds=seconds_of(spec.deadline) if spec.deadline else 0,
        code_digest=digest,
        code_folder=os.path.relpath(run.code_folder, stack.project.root) if run.code_folder else "",
        output={"volume": spec.output, "folder": output_folder(run.name)} if spec.output else None,
    )
