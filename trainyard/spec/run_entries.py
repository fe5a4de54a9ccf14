"""The entries under `trainyard:runs` -> runs, in the order in which they can start."""

import graphlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from trainyard.errors import TrainyardError
from trainyard.spec.cluster import Site
from trainyard.spec.federation_rules import coordinated
from trainyard.spec.fit_rules import fit_findings
from trainyard.spec.job_modules import ResolvedRun, resolve
from trainyard.spec.matrix import swept
from trainyard.spec.members import full_name
from trainyard.spec.problems import Finding, FindingsError, findings_of, key_text, suggestion
from trainyard.spec.project import Project
from trainyard.spec.run import RunSpec
from trainyard.spec.run_rules import run_advice, run_findings
from trainyard.spec.trainer_rules import trainer_findings
from trainyard.spec.values import name_problem

MOST_RUNS = 10_000


class RunEntries:
    """One entry stands for several runs if it has a `matrix`, or a job module with steps."""

    def __init__(self, entries: dict[str, Any], project: Project, site: Site | None) -> None:
        self.findings: list[Finding] = []
        self.advice: list[Finding] = []
        self.runs: dict[str, ResolvedRun] = {}
        self._project, self._site = project, site
        self._entry_of: dict[str, str] = {}
        self._port_holders: dict[int, str] = {}
        self._meant_by: dict[str, list[str]] = {name: [] for name in entries}
        for name, written in entries.items():
            self.findings += [(("runs", name, *path), message) for path, message in self._add(name, written)]
            if len(self.runs) > MOST_RUNS:
                self.findings.append((("runs", name), f"brings the stack to over {MOST_RUNS:,} runs. Split it."))
                return
        self._link()
        self._sort()

    def _add(self, entry: str, written: Any) -> Iterator[Finding]:
        try:
            variants = {entry: written}
            if isinstance(written, dict) and written.get("matrix"):
                _validated({"matrix": written["matrix"]})
                variants = swept(entry, written)
            for name, variant in variants.items():
                for run in resolve(name, _validated(variant), self._project):
                    yield from self._add_run(entry, name, run)
        except FindingsError as error:
            yield from error.findings
        if problem := name_problem(entry):
            yield (), problem

    def _add_run(self, entry: str, variant: str, run: ResolvedRun) -> Iterator[Finding]:
        if not name_problem(entry) and (problem := name_problem(run.name)):
            yield (), f"with its step, {problem}"
        other = self._entry_of.get(run.name) or (run.name != entry and run.name in self._meant_by and run.name)
        if other:
            yield (), f"gives the run {run.name}, and so does {other}. Rename one of the two."
        self.runs[run.name], self._entry_of[run.name] = run, entry
        for group in {entry, variant}:
            self._meant_by.setdefault(group, []).append(run.name)
        self.advice += [(("runs", entry, *path), message) for path, message in run_advice(run.spec)]
        yield from run_findings(run, self._project)
        if (own := coordinated(run.spec)) and (holder := self._port_holders.setdefault(own.port, run.name)) != run.name:
            yield ("federation", "coordinate", "address"), f"{holder} has the port {own.port} too. Choose another."
        if self._site:
            yield from _findings_at(self._site, run)

    def _link(self) -> None:
        for name, run in self.runs.items():
            found = list(self._link_findings(run.spec))
            self.findings += [(("runs", self._entry_of[name], *path), message) for path, message in found]
            after = [each for earlier in run.spec.after for each in self._meant_by.get(earlier, [earlier])]
            if after != run.spec.after:
                self.runs[name] = replace(run, spec=run.spec.model_copy(update={"after": after}))

    def _link_findings(self, spec: RunSpec) -> Iterator[Finding]:
        for index, earlier in enumerate(spec.after):
            if earlier not in self.runs and earlier not in self._meant_by:
                yield ("after", index), self._missing(earlier)
        for variable, earlier in spec.inputs.items():
            if earlier not in self.runs:
                if self._meant_by.get(earlier) != []:  # an entry with problems of its own gives no runs
                    yield ("inputs", variable), self._missing(earlier)
            elif (volume := self.runs[earlier].spec.output) is None:
                yield ("inputs", variable), f"{earlier} has no `output`. Give it one."
            elif volume != spec.output and volume not in spec.volumes:
                yield ("inputs", variable), f"the output of {earlier} is on {volume}. Add that to `volumes`."
            elif volume != spec.output and spec.mounts[volume].folder:
                yield ("inputs", variable), f"needs all of {volume}. Remove `folder` from its mount."
        source = self.runs.get(spec.resume_from or "")
        if source and spec.output and source.spec.output != spec.output:
            yield ("resume_from",), f"the output of {source.name} is not on {spec.output}. Use one volume for both."

    def _missing(self, name: str) -> str:
        return f"there is no run {name!r}. {suggestion(name, (self.runs.keys() | self._meant_by.keys()) - {name})}"

    def _sort(self) -> None:
        graph = {name: self._preceding(name) for name in sorted(self.runs)}
        try:
            self.runs = {name: self.runs[name] for name in graphlib.TopologicalSorter(graph).static_order()}
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            message = f"these wait for each other: {' after '.join(cycle)}. Remove a link."
            self.findings.append((("runs", self._entry_of[cycle[0]], "after"), message))

    def _preceding(self, name: str) -> list[str]:
        spec = self.runs[name].spec
        source = [spec.resume_from] if spec.resume_from and spec.resume_from != name else []
        return [each for each in [*spec.earlier, *source] if each in self.runs]


def _findings_at(site: Site, run: ResolvedRun) -> Iterator[Finding]:
    if site.hosts:
        yield from fit_findings(run.spec, site)
    if site.cluster.operator == "trainer":
        yield from trainer_findings(run.spec)
    if (
        site.cluster.member
        and not name_problem(run.name)
        and (problem := name_problem(full_name(site.cluster.member, run.name)))
    ):
        yield (), f"with the member's name, {problem}"


def single_run(name: str, written: dict[str, Any], project: Project) -> ResolvedRun:
    """One that stands in no stack file. It is checked as far as can be done without the other runs."""
    findings: list[Finding] = [((), problem)] if (problem := name_problem(name)) else []
    try:
        run, *more = resolve(name, _validated(written), project)
        findings += run_findings(run, project)
        if more or run.name != name:
            findings.append((("job",), "has steps. Call its `declare`, and make a Run of each."))
    except FindingsError as error:
        findings += error.findings
    if findings:
        raise TrainyardError("\n".join(sorted({f"{key_text((name, *path))}: {message}" for path, message in findings})))
    return run


def _validated(written: object) -> RunSpec:
    try:
        return RunSpec.model_validate(written)
    except ValidationError as error:
        raise FindingsError(*findings_of(error, RunSpec)) from None
