"""`trainyard stop` and `trainyard rerun`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trainyard.client.runs.declaration import ADJUSTABLE, Declaration, code_object, declarations, pull_logins
from trainyard.client.runs.images import publish_images
from trainyard.client.runs.one_off import OneOff, submit_one_off
from trainyard.client.runs.ownership import is_saved_in, require_owner
from trainyard.client.runs.staleness import stale_runs
from trainyard.client.runs.stop import remove_run, stop_attempts
from trainyard.client.runs.submission import Secrets, submit
from trainyard.client.runs.target import Target
from trainyard.client.system.progress import Report
from trainyard.common.api.people import is_one_off
from trainyard.common.api.run import has_ended, is_training, status_of
from trainyard.common.diagnose.causes import Cause
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import RUN, Object
from trainyard.pod.api import KEPT_VOLUME
from trainyard.spec.derive.code import code_digest
from trainyard.spec.loading.problems import StackError, suggestion
from trainyard.spec.loading.stack import Stack, load_named
from trainyard.spec.project import Project
from trainyard.spec.run import RunSpec

_OPTIONS = ("holdSeconds", "inputs", "resumeFrom", "resumesItself", "ports", "keepsName", "door", "ship")


def stop_runs(target: Target, names: Sequence[str]) -> str:
    """Stops the named runs, or else all of the stack's. Waits until the GPUs are free, and returns a message."""
    runs = {name: target.run(name) for name in names} or target.runs()
    for run in runs.values():
        target.require_own(run)
    going = {name: run for name, run in runs.items() if not has_ended(run) or "heldUntil" in status_of(run)}
    stop_attempts(target.kube, going.values())
    lines = [f"{name} has ended already: {status_of(runs[name])['state']}." for name in names if name not in going]
    lines += [
        f"{name} is stopped, and its GPUs are free. {target.command('rerun', name, '--resume')} goes on from its files."
        for name in going
    ]
    return "\n".join(lines) or "Every run of the stack has ended already."


def remove_runs(target: Target, names: Sequence[str]) -> str:
    """Stops and deletes the named one-off runs, or else deletes all of this person's that have ended."""
    runs = [target.run(name) for name in names] or list(filter(target.owns_one_off, target.runs(True).values()))
    for run in runs:
        target.require_own(run)
        if not is_one_off(run) or "savedIn" in run["spec"]:
            raise TrainyardError(f"{run['metadata']['name']} is declared: take it out of its stack file instead.")
    runs = [run for run in runs if names or ("dev" not in run["spec"] and has_ended(run))]
    stop_attempts(target.kube, [run for run in runs if not has_ended(run)])
    for run in runs:
        remove_run(target.kube, run)
    return "\n".join(f"{run['metadata']['name']} is removed." for run in runs) or "No one-off run of yours has ended."


def rerun_run(target: Target, name: str, resume: bool, report: Report, replaces_training: bool = False) -> Object:
    """Starts a new attempt with the current code, and returns the `Run`. It ends a training attempt only if told to.

    With `resume`, its folders start with the files of the last attempt that wrote any.
    """
    own = target.stack
    is_declared = own is not None and (name in own.runs or name in own.full_names)
    if not is_declared and (found := target.find(name)) and is_one_off(found):
        return _rerun_one_off(target, found, resume, report, replaces_training)
    try:
        stack = own and load_named(own.project, own.name)  # loaded again, to check its runs too
    except StackError:
        report(f"{name} is not started. Mend these errors in the stack file first, even those of other runs:")
        raise
    name = stack.full_names.get(name, name) if stack else name
    if stack and name not in stack.runs:
        raise TrainyardError(f"The stack {stack.name} declares no run {name!r}. {suggestion(name, stack.runs)}")
    live = target.kube.get(RUN, name, target.namespace) if stack else target.run(name)
    if live and not is_saved_in(live, target.owner):
        require_owner(live, target.owner)
    replaces_training = _may_replace(target, live, replaces_training)
    declared = _from_stack(stack, name, live, report) if stack else _with_new_code(target.run(name))
    declared = replace(declared, options=declared.options | _resuming(resume, name, declared.output, declared.job))
    return submit(target.kube, declared, live, Secrets(), replaces_training=replaces_training)


def rerun_text(target: Target, run: Object, with_hint: bool) -> str:
    """Returns the message for a new attempt, with the later runs whose input is now old."""
    name = run["metadata"]["name"]
    hint = f" Follow it with {target.command('logs', name, '-f')}." * with_hint
    lines = [f"Started attempt {run['spec']['attempt']} of {name}.{hint}"]
    if later := stale_runs(target.runs()):
        lines.append(f"These runs rest on old input, until you rerun them too: {', '.join(later)}.")
    return "\n".join(lines)


def _may_replace(target: Target, live: Object | None, replaces_training: bool) -> bool:
    """Returns whether an attempt that has started may be stopped. Raises if it would have to be, and may not."""
    if live and status_of(live).get("cause") == Cause.IDLE_LIMIT:  # its pods have been ended already
        return True
    if live and is_training(live) and not replaces_training:
        name = live["metadata"]["name"]
        raise TrainyardError(f"{name} is training. End it first with {target.command('stop', name)}, or add --replace.")
    return replaces_training


def _resuming(resume: bool, name: str, output: object, job: Object) -> dict[str, bool]:
    if resume and not (output or KEPT_VOLUME in json.dumps(job)):
        raise TrainyardError(f"{name} has `defaults: false` and no `output`, so it keeps nothing to go on from.")
    return {"resumes": True} if resume else {}


def _rerun_one_off(target: Target, live: Object, resume: bool, report: Report, replaces_training: bool) -> Object:
    name, spec = live["metadata"]["name"], live["spec"]
    target.require_own(live)
    if "dev" in spec:
        raise TrainyardError(f"{name} is a dev machine, which `trainyard dev` starts again.")
    replaces_training = _may_replace(target, live, replaces_training)
    if not (folder := Path(spec["origin"]["folder"])).is_dir():
        raise TrainyardError(
            f"{name} was started in {folder}, which this machine lacks: "
            f"{target.command('run', '--like', name, '--name', name)} takes the current folder instead."
        )
    options = _resuming(resume, name, spec.get("output"), spec["job"])
    wanted = OneOff(name, RunSpec.model_validate(spec["origin"]["written"]), folder, {}, options, replaces_training)
    return submit_one_off(target, wanted, report)


def _from_stack(stack: Stack, name: str, live: Object | None, report: Report) -> Declaration:
    declared, spec = declarations(stack)[name], stack.runs[name].spec
    if live and live["spec"]["fingerprint"] != declared.fingerprint:
        advice = f" To go on from its files, add `resume_from: {name}` first."
        raise TrainyardError(f"The declaration of {name} has changed. `pulumi up` starts its next attempt.{advice}")
    if not live and (spec.secrets() or pull_logins(spec, stack.registries)):
        raise TrainyardError(
            f"The cluster has neither {name} nor its secrets, which only Pulumi can read. "
            "Take the run out of the stack file for one `pulumi up`, and then put it back."
        )
    if declared.refusal:
        raise TrainyardError(declared.refusal)
    if left_out := stack.runs[name].excluded_files():
        report(left_out)
    publish_images(stack, stack.runs[name], report)
    return declared


def _with_new_code(live: Object) -> Declaration:
    """Returns the declaration of the run that the cluster has, with the code that is on disk now.

    This is for runs from a user's own Pulumi program, which only Pulumi can evaluate.
    """
    name, spec = live["metadata"]["name"], live["spec"]
    folder = spec.get("codeFolder", "")
    digest = code_digest(Project.current().root / folder, tuple(spec.get("ship", ()))) if folder else ""
    job = json.dumps(spec["job"]).replace(code_object(name, spec["codeDigest"]), code_object(name, digest))
    return Declaration(
        name=name,
        namespace=live["metadata"]["namespace"],
        owner=spec["owner"],
        fingerprint=spec["fingerprint"],
        job=json.loads(job),
        after=spec["after"],
        retries=spec["retries"],
        deadline_seconds=spec["deadlineSeconds"],
        code_digest=digest,
        code_folder=folder,
        output=spec.get("output"),
        suspend=spec.get("suspend", False),
        options={key: spec[key] for key in _OPTIONS if key in spec},
        settings=spec.get("settings", {}),
        adjustable={key: spec[key] for key in ADJUSTABLE if key in spec},
    )
