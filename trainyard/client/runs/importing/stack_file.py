"""`import`: produces a stack file's text, and checks that it renders as the same jobs before returning it."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from trainyard.client.runs.declaration import declarations
from trainyard.client.runs.importing.comparison import differences
from trainyard.client.runs.importing.conversion import run_of
from trainyard.client.runs.importing.manifests import as_written, objects_in
from trainyard.client.runs.importing.shape import framework_of, require_shape
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.problems import StackError, key_text
from trainyard.spec.loading.stack import load_stack
from trainyard.spec.loading.writing import stack_text

_HEADER = "# With `defaults: false` a job is exactly what is written. Take that out to get trainyard's defaults.\n"
_PLACEHOLDER = re.compile(r'"(?:image|name|claimName|secretName)": "[^"]*?(\$\{?\w+\}?|<[^>"]+>|\{\{.*?\}\})')


def import_manifests(file: Path) -> tuple[str, list[str]]:
    """Returns the text of a stack file for the jobs in `file`, and notes for the user."""
    jobs, runs, notes, problems = dict[str, Any](), dict[str, Any](), list[str](), []
    for value in objects_in(file):
        given = _given_name(value)
        try:
            if (framework := framework_of(value)) is None:
                notes.append(f"{value['kind']} {given} is no job, and was left out. Apply it with kubectl.")
                continue
            require_shape(value, framework)
            if (name := _run_name(given)) in runs:
                raise TrainyardError("another job in the file has that name, and runs share theirs. Rename one.")
            runs[name], jobs[name] = run_of(as_written(value), framework), value
        except TrainyardError as error:
            problems.append(f"{file}: {value['kind']} {given}: {error}")
            continue
        notes += [f"{value['kind']} {given} is now named {name}."] if name != given else []
        for found in sorted(set(_PLACEHOLDER.findall(json.dumps(value)))):
            notes.append(f"{name} has what looks like a placeholder, {found}. Fill it in before `pulumi up`.")
    if problems or not runs:
        raise TrainyardError("\n".join(problems) or f"{file} holds no Kubeflow job and no batch Job.")
    config = _cluster(file, jobs) | {"trainyard:runs": runs}
    text = _HEADER + stack_text(config)
    _verify(file, text, jobs)
    return text, notes


def _given_name(value: dict[str, Any]) -> str:
    metadata = value["metadata"] if isinstance(value.get("metadata"), dict) else {}
    return str(metadata.get("name") or metadata.get("generateName") or "(with no name)")


def _run_name(given: str) -> str:
    name = re.sub(r"[^-a-z0-9]+", "-", given.lower()).strip("-")
    return (name if name[:1].isalpha() else f"job-{name}")[:63].rstrip("-")


def _cluster(file: Path, jobs: dict[str, Any]) -> dict[str, Any]:
    namespaces = sorted({job["metadata"].get("namespace") for job in jobs.values()} - {None, ""})
    if len(namespaces) > 1:
        raise TrainyardError(f"{file} has jobs in {' and '.join(namespaces)}. A stack has one namespace, so split it.")
    return {"trainyard:cluster": {"namespace": namespaces[0]}} if namespaces else {}


def _verify(file: Path, text: str, jobs: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (written := Path(folder, "Pulumi.imported.yaml")).write_text(text, encoding="utf-8")
        try:
            stack = load_stack(written)
        except StackError as error:
            causes = [f"  {each.key.removeprefix('trainyard:')}: {each.message}" for each in error.problems]
            raise TrainyardError("\n".join([f"{file} would give a stack file that cannot be used:", *causes])) from None
        for name, declared in declarations(stack).items():
            if found := differences(jobs[name], declared.job, stack.runs[name].spec.framework):
                places = ", ".join(sorted(map(key_text, found)))
                raise TrainyardError(f"{file}: {name}: a stack file cannot keep these as they are: {places}.")
