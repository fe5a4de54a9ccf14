"""Job modules: `jobs/NAME/job.py`, whose `declare` function returns a `RunSpec`."""

import functools
import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call

from trainyard.spec.problems import Finding, key_text, suggestion
from trainyard.spec.project import SHIPPED, Project
from trainyard.spec.run import RunSpec


@dataclass(frozen=True)
class ResolvedRun:
    name: str
    spec: RunSpec
    """With the job module's settings filled in."""
    authored: dict[str, Any]
    """What the user wrote. It leaves out shipped modules, so that an upgrade changes no declaration."""
    code_folder: Path | None


class JobModuleError(Exception):
    def __init__(self, *findings: Finding) -> None:
        self.findings = findings


def resolve(name: str, written: RunSpec, project: Project) -> ResolvedRun:
    authored = written.written()
    code = project.root / Path(written.code).expanduser() if written.code else None
    if written.job is None:
        if written.params:
            raise JobModuleError((("params",), "is for job modules. Add `job:`, or remove it."))
        return ResolvedRun(name, written, authored, code)

    folder = project.find("jobs", written.job)
    if folder is None or not (folder / "job.py").is_file():
        known = project.names("jobs", "job.py")
        raise JobModuleError((("job",), f"there is no jobs/{written.job}/job.py. {suggestion(written.job, known)}"))
    declared = _declare(folder / "job.py", written.params)
    merged = _overridden(declared.written(), authored)
    if "code" not in authored and declared.code:
        code = (folder / declared.code).resolve()
    is_shipped = folder.parent == SHIPPED / "jobs" and written.job in SHIPPED_JOBS
    return ResolvedRun(name, RunSpec.model_validate(merged), authored if is_shipped else merged, code)


SHIPPED_JOBS = ("pytorch_ddp",)
"""Named, since in a checkout the user's own modules lie in the same folder."""


@functools.cache
def _load(file: Path) -> Callable[..., object]:
    declare: Callable[..., object] = runpy.run_path(str(file))["declare"]
    return validate_call(declare)


def _declare(file: Path, params: dict[str, Any]) -> RunSpec:
    try:
        declare = _load(file)
    except Exception as error:
        message = f"{file} must load and define `declare`, but gave {type(error).__name__}: {error}"
        raise JobModuleError((("job",), message)) from None
    known = inspect.signature(declare).parameters
    if unknown := sorted(params.keys() - known.keys()):
        raise JobModuleError(*((("params", key), f"unknown key. {suggestion(key, known)}") for key in unknown))
    try:
        declared = declare(**params)
    except ValidationError as error:
        raise JobModuleError(*_validation_findings(error, file)) from None
    except Exception as error:
        raise JobModuleError((("job",), f"{file} raised {type(error).__name__}: {error}")) from None
    if not isinstance(declared, RunSpec):
        raise JobModuleError((("job",), f"`declare` in {file} must return a RunSpec."))
    return declared


def _validation_findings(error: ValidationError, file: Path) -> list[Finding]:
    if error.title == "declare":
        return [(("params", *detail["loc"]), f"{detail['msg']}.") for detail in error.errors()]
    return [(("job",), f"{file}: {key_text(detail['loc'])}: {detail['msg']}.") for detail in error.errors()]


def _overridden(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _overridden(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }
