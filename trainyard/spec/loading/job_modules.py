"""Job modules: `jobs/NAME/job.py`, whose `declare` function returns a `RunSpec`, or one for each of several steps."""

import functools
import inspect
import runpy
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call

from trainyard.spec.derive.code_files import Selection, select_files
from trainyard.spec.derive.requirements import Requirements, requirements_of
from trainyard.spec.frameworks import SHIPPED_JOBS
from trainyard.spec.loading.problems import Finding, FindingsError, findings_of, key_text, suggestion
from trainyard.spec.project import SHIPPED, Project
from trainyard.spec.run import RunSpec


@dataclass(frozen=True)
class ResolvedRun:
    name: str
    spec: RunSpec
    """The run's settings, with those of its job module filled in."""
    authored: dict[str, Any]
    """What the user wrote. It leaves out shipped modules, so that an upgrade changes no declaration."""
    code_folder: Path | None
    refusal: str = ""
    """Why no new attempt of the run may be submitted, or an empty string."""

    def code_files(self) -> Selection | None:
        """Returns which files of the run's `code` are shipped, or None if it has no code."""
        return select_files(self.code_folder, tuple(self.spec.ship)) if self.code_folder else None

    def needs(self, project: Project) -> Requirements | None:
        """Returns the run's parsed `requirements`, or None if it has none."""
        if not (given := self.spec.requirements):
            return None
        has_gpus = bool(self.spec.gpus) or any(role.gpus for role in self.spec.roles.values())
        wanted = given if isinstance(given, str) else tuple(given)
        return requirements_of(wanted, project, self.code_folder, tuple(self.spec.ship), has_gpus)

    def excluded_files(self) -> str:
        """Returns a note on the files of the user's own `code` that are not shipped, or an empty string."""
        left_out = selection.left_out() if "code" in self.authored and (selection := self.code_files()) else ""
        return (
            left_out and f"Left out of the code in {self.spec.code}, {left_out}. Name a file under `ship` to send it."
        )


def resolve(name: str, written: RunSpec, project: Project) -> list[ResolvedRun]:
    """Applies the entry's job module, if it has one. Returns one run, or one for each of the module's steps."""
    authored = written.written()
    if written.job is None:
        if misplaced := [key for key in ("params", "steps") if authored.get(key)]:
            raise FindingsError(*(((key,), "is for job modules. Add `job:`, or remove it.") for key in misplaced))
        return [ResolvedRun(name, written, authored, _code_folder(written, project.root))]

    folder = project.find("jobs", written.job)
    if folder is None or not (folder / "job.py").is_file():
        known = project.names("jobs", "job.py")
        raise FindingsError((("job",), f"there is no jobs/{written.job}/job.py. {suggestion(written.job, known)}"))
    declared = _declare(folder / "job.py", written.params)
    steps = declared if isinstance(declared, dict) else {}
    if unknown := sorted(written.steps.keys() - steps.keys()):
        raise FindingsError(*((("steps", step), f"unknown step. {suggestion(step, steps)}") for step in unknown))
    if isinstance(declared, RunSpec):
        return [_merged(name, declared.written(), authored, folder, project)]
    return [_step(name, step, steps, authored, folder, project) for step in steps]


def _step(
    name: str, step: str, steps: dict[str, RunSpec], entry: dict[str, Any], folder: Path, project: Project
) -> ResolvedRun:
    """Returns one step as a run. It holds only what concerns that step, so a change to another step leaves it alone."""
    common = {key: value for key, value in entry.items() if key not in ("steps", "params")}
    authored = _with_full_names(_overridden(common, entry.get("steps", {}).get(step, {})), name, steps)
    if _is_shipped(folder):  # there a parameter that is named like a step is for that step alone
        authored["params"] = {key: value for key, value in entry.get("params", {}).items() if key == step}
    declared = _with_full_names(steps[step].written(), name, steps)
    order = {"after": sorted({*declared.get("after", []), *authored.get("after", [])})}
    return _merged(f"{name}-{step}", declared, authored, folder, project, order)


def _with_full_names(written: dict[str, Any], name: str, steps: Collection[str]) -> dict[str, Any]:
    def full(run: str) -> str:
        return f"{name}-{run}" if run in steps else run

    renamed = {
        "after": [full(run) for run in written.get("after", [])],
        "inputs": {variable: full(run) for variable, run in written.get("inputs", {}).items()},
        "resume_from": full(written.get("resume_from", "")),
    }
    return written | {key: value for key, value in renamed.items() if value}


def _merged(
    name: str,
    declared: dict[str, Any],
    authored: dict[str, Any],
    folder: Path,
    project: Project,
    order: dict[str, Any] | None = None,
) -> ResolvedRun:
    merged = _overridden(declared, authored) | (order or {})
    # A path is relative to the job module if the module gave it, and to the project if the user did.
    if isinstance(merged.get("requirements"), str) and "requirements" not in authored:
        located = {"requirements": str(folder / merged["requirements"])}
    else:
        located = {}
    try:
        spec = RunSpec.model_validate(merged | located)
    except ValidationError as error:
        raise FindingsError(*findings_of(error, RunSpec)) from None
    code = _code_folder(spec, project.root if "code" in authored else folder)
    return ResolvedRun(name, spec, authored if _is_shipped(folder) else merged, code)


def _code_folder(spec: RunSpec, base: Path) -> Path | None:
    return base / Path(spec.code).expanduser() if spec.code else None


def _is_shipped(folder: Path) -> bool:
    return folder.parent == SHIPPED / "jobs" and folder.name in SHIPPED_JOBS


@functools.cache
def _load(file: Path) -> tuple[Callable[..., object], Collection[str]]:
    declare: Callable[..., object] = runpy.run_path(str(file))["declare"]
    return validate_call(declare), list(inspect.signature(declare).parameters)


def _declare(file: Path, params: dict[str, Any]) -> RunSpec | dict[str, RunSpec]:
    try:
        declare, known = _load(file)
    except Exception as error:
        message = f"{file} must load and define `declare`, but gave {type(error).__name__}: {error}"
        raise FindingsError((("job",), message)) from None
    if unknown := sorted(params.keys() - set(known)):
        raise FindingsError(*((("params", key), f"unknown key. {suggestion(key, known)}") for key in unknown))
    try:
        declared = declare(**params)
    except ValidationError as error:
        raise FindingsError(*_validation_findings(error, file)) from None
    except Exception as error:
        raise FindingsError((("job",), f"{file} raised {type(error).__name__}: {error}")) from None
    if isinstance(declared, RunSpec):
        return declared
    if isinstance(declared, dict) and declared and all(isinstance(each, RunSpec) for each in declared.values()):
        return declared
    raise FindingsError((("job",), f"`declare` in {file} must return a RunSpec, or a dict of them by step."))


def _validation_findings(error: ValidationError, file: Path) -> list[Finding]:
    if error.title == "declare":
        return [(("params", *detail["loc"]), f"{detail['msg']}.") for detail in error.errors()]
    return [(("job",), f"{file}: {key_text(detail['loc'])}: {detail['msg']}.") for detail in error.errors()]


def _overridden(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _overridden(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }
