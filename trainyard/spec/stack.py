"""Stack file -> checked model. Every problem is reported at once."""

import graphlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from trainyard.spec.cluster import Site
from trainyard.spec.job_modules import JobModuleError, ResolvedRun, resolve
from trainyard.spec.problems import Finding, KeyPath, StackError, findings_of
from trainyard.spec.project import Project, stack_name
from trainyard.spec.run import RunSpec
from trainyard.spec.run_rules import fit_findings, order_findings, run_findings
from trainyard.spec.sections import Sections
from trainyard.spec.site_rules import site_findings
from trainyard.spec.values import Name

Model = TypeVar("Model", bound=BaseModel)


class StackFile(Site):
    """The keys under `config:`, each written with the prefix `trainyard:`."""

    runs: dict[Name, RunSpec] = Field(default_factory=dict)
    include: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Stack:
    name: str
    project: Project
    site: Site
    runs: dict[str, ResolvedRun]
    """Each run comes after those that it waits for."""


def load_named(project: Project, name: str) -> Stack:
    return load_stack(project.stack_file(name))


def load_stack(file: Path) -> Stack:
    project = Project.of_file(file)
    sections = Sections(file, project)
    findings: list[Finding] = []
    declared_runs: dict[str, Any] = sections.data.pop("runs", {})

    site = None
    if parsed := _validate(StackFile, sections.data, findings):
        site = Site(cluster=parsed.cluster, hosts=parsed.hosts, volumes=parsed.volumes)
        findings += site_findings(site)
        if not (site.hosts or declared_runs or "trainyard:runs" in sections.main.data["config"]):
            findings.append((("runs",), "the file declares no hosts and no runs. Add some."))

    runs: dict[str, ResolvedRun] = {}
    for name, written in declared_runs.items():
        if run := _load_run(name, written, project, site, findings):
            runs[name] = run
            if sections.is_included(("runs", name)):
                message = "Pulumi decrypts secrets in the stack file only. Move this run there."
                findings += [(("runs", name, *path), message) for path in run.spec.secret_paths()]
    findings += order_findings(runs, declared_runs)

    # A value that the reader refused needs no second message from the model.
    refused = {(problem.file, problem.key) for problem in sections.problems}
    found = [sections.problem(*finding) for finding in findings]
    problems = sections.problems + [each for each in found if (each.file, each.key) not in refused]
    if problems or site is None:
        raise StackError(problems)
    order = graphlib.TopologicalSorter({name: runs[name].spec.after for name in sorted(runs)}).static_order()
    return Stack(stack_name(file), project, site, {name: runs[name] for name in order})


def _validate(model: type[Model], data: object, findings: list[Finding]) -> Model | None:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        findings += findings_of(error, model)
        return None


def _load_run(
    name: str, written: object, project: Project, site: Site | None, findings: list[Finding]
) -> ResolvedRun | None:
    parsed = _validate(StackFile, {"runs": {name: written}}, findings)
    if parsed is None:
        return None
    run, found = None, list[Finding]()
    try:
        run = resolve(name, parsed.runs[name], project)
    except JobModuleError as error:
        found += error.findings
    else:
        found += run_findings(run, project)
        if site and site.hosts:
            found += fit_findings(run.spec, site)
    prefix: KeyPath = ("runs", name)
    findings += [(prefix + path, message) for path, message in found]
    return run
