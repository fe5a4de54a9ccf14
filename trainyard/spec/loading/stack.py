"""Loads a stack file into a checked model. Every problem is reported at once."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from trainyard.spec.derive.members import full_names, with_full_names
from trainyard.spec.loading.job_modules import ResolvedRun
from trainyard.spec.loading.problems import Finding, KeyPath, Problem, StackError, findings_of
from trainyard.spec.loading.run_entries import RunEntries
from trainyard.spec.loading.sections import Sections
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.platform.registries import Login
from trainyard.spec.project import Project, stack_name
from trainyard.spec.rules.federation import NO_INVITATION, NO_KEY
from trainyard.spec.rules.platform import platform_findings
from trainyard.spec.run import RunSpec
from trainyard.spec.secret import secrets_in
from trainyard.spec.values import Name, RegistryHost


class StackFile(PlatformSpec):
    """The keys under `config:`, each written with the prefix `trainyard:`."""

    runs: dict[Name, RunSpec] = Field(default_factory=dict)
    registries: dict[RegistryHost, Login] = Field(default_factory=dict)
    """Logins for private registries, by their host."""
    include: list[str] = Field(default_factory=list)
    """More files that hold hosts, volumes or runs."""


@dataclass(frozen=True)
class Stack:
    name: str
    project: Project
    platform: PlatformSpec
    runs: dict[str, ResolvedRun]
    """Each run comes after those that it waits for."""
    registries: dict[str, Login] = field(default_factory=dict)
    secret_paths: dict[str, KeyPath] = field(default_factory=dict)
    """Maps each secret's cipher text to its key path below `config:`."""
    advice: list[Problem] = field(default_factory=list)
    full_names: dict[str, str] = field(default_factory=dict)
    """In a member's stack: maps each run's name in the file to its key in `runs`."""
    refusals: list[Problem] = field(default_factory=list)
    """Problems that keep a run from being submitted. A run that the cluster already has is left alone."""

    def excluded_files(self) -> list[str]:
        """Returns the runs' notes on code files that are not shipped, without duplicates."""
        return list(dict.fromkeys(filter(None, (run.excluded_files() for run in self.runs.values()))))

    @cached_property
    def written_names(self) -> dict[str, str]:
        """Maps each run's full name back to its name in the file. It is empty outside a member's stack."""
        return {full: written for written, full in self.full_names.items()}


def load_named(project: Project, name: str) -> Stack:
    """Loads and checks the project's stack with this name."""
    return load_stack(project.stack_file(name))


def load_without_invitations(project: Project, name: str) -> Stack:
    """Loads a stack, and allows the secrets that `invite` and `accept` set to be missing."""
    return load_stack(project.stack_file(name), excused=(NO_KEY, NO_INVITATION))


def load_stack(file: Path, only_platform: bool = False, excused: Collection[str] = ()) -> Stack:
    """Loads and checks a stack file. Raises a `StackError` that lists all its problems.

    With `only_platform`, the problems of runs are ignored: a half-edited file must not keep anybody from `stop`.
    """
    project = Project.of_file(file)
    sections = Sections(file, project)
    findings: list[Finding] = []
    secrets = list(secrets_in(sections.data))
    written_runs: dict[str, Any] = sections.data.pop("runs", {})

    parsed, platform = None, None
    try:
        parsed = StackFile.model_validate(sections.data)
    except ValidationError as error:
        findings += findings_of(error, StackFile)
    else:
        platform = PlatformSpec(cluster=parsed.cluster, hosts=parsed.hosts, volumes=parsed.volumes, **_teams(parsed))
        findings += platform_findings(platform, project)
        if not (
            platform.hosts
            or platform.cluster.addons
            or platform.volumes
            or written_runs
            or "trainyard:runs" in sections.main.data["config"]
        ):
            findings.append((("runs",), "the file declares no hosts and no runs. Add some."))

    entries = RunEntries(written_runs, project, platform)
    findings += [(path, message) for path, message in entries.findings if message not in excused]
    message = "Pulumi decrypts secrets in the stack file only. Move this entry there."
    in_entries = (path for path, _ in secrets if path[0] in ("runs", "volumes"))
    findings += [(path, message) for path in in_entries if sections.is_included(path)]

    # A value that the reader refused needs no second message from the model.
    refused = {(problem.file, problem.key) for problem in sections.problems}
    found = [sections.problem(*finding) for finding in findings]
    problems = sections.problems + [each for each in found if (each.file, each.key) not in refused]
    if only_platform:
        problems = [each for each in problems if not each.key.removeprefix("trainyard:").startswith("runs.")]
    refusals = {name: sorted({sections.problem(*each) for each in found}) for name, found in entries.refusals.items()}
    all_refusals = sorted({problem for found in refusals.values() for problem in found})
    if problems or parsed is None or platform is None:
        raise StackError(problems + ([] if only_platform else all_refusals))
    advice = sorted({sections.problem(*finding) for finding in entries.advice})
    paths = {cipher: path for path, cipher in secrets}
    runs = entries.runs | {
        name: replace(entries.runs[name], refusal="\n".join(map(str, found))) for name, found in refusals.items()
    }
    names = {}
    if member := platform.cluster.member:
        runs, names = with_full_names(member, runs), full_names(member, runs)
    return Stack(stack_name(file), project, platform, runs, parsed.registries, paths, advice, names, all_refusals)


def _teams(parsed: StackFile) -> dict[str, Any]:
    """Returns `teams` only if there are any. Set keys are stored in Pulumi's state, and a new one shows as a change."""
    return {"teams": parsed.teams} if parsed.teams else {}
