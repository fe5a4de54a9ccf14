"""Reads a run's `requirements:`, from any supported file, into what an image build needs to install them."""

import functools
import hashlib
import json
import os
import re
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import yaml

from trainyard.common.errors import TrainyardError
from trainyard.pod.api import CODE, OWN_FOLDER
from trainyard.spec.derive.code import files_to_ship
from trainyard.spec.derive.code_files import reading
from trainyard.spec.project import Project

_HOLDS_A_PASSWORD = re.compile(r"://[^/\s@]+:[^/\s@]+@")
_INCLUDE = re.compile(r"(?P<option>-r|--requirement|-c|--constraint)[ =]*(?P<file>\S.*)")
_LOCAL = re.compile(
    r"(?P<before>(?P<editable>-e|--editable)[ =]*|(-f|--find-links)[ =]*|[-\w.]+ ?(\[.*\])? ?@ ?)?"
    r"(?P<url>file:(//)?)?(?P<path>[^-\s][^\[;#:@]*?)(?P<after>\[.*\])?(#egg=\S*)?(?P<marker> ?;.*)?"
)
_ARCHIVES = (".whl", ".tar.gz", ".zip")
# An editable package is imported from the run's code, so the image is built anew only when one of these changes.
_BUILT_FROM = re.compile(
    r"(pyproject\.toml|setup\.(py|cfg)|uv\.lock|CMakeLists\.txt|Cargo\.toml|.*requirements.*\.(txt|in))"
    r"|.*\.(c|cc|cpp|cu|cuh|h|hpp|pxd|pyx|rs)"
)
_DEEPEST_INCLUDE = 20


@dataclass
class Requirements:
    """Describes what to install. Its fields are stored in resource inputs, and local paths are project-relative."""

    pip: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    has_gpus: bool = False
    uv_project: str = ""
    """The path in the build of the folder that holds uv.lock."""
    replaces_uv_sync: bool = False
    places: dict[str, str] = field(default_factory=dict)
    """Maps a path in the build to the local folder or file that is copied there."""
    named: list[str] = field(default_factory=list)
    """The patterns of the run's `ship`."""
    digest: str = ""
    read: list[str] = field(default_factory=list)
    """The files that these requirements were read from."""

    @property
    def text(self) -> str:
        """Returns the pip requirements as the text of a requirements.txt."""
        return "\n".join([*self.pip, ""])

    @property
    def extras_json(self) -> str:
        """Returns the fields other than `pip` and `read` as JSON, or an empty string for a plain list of packages."""
        rest = {key: value for key, value in asdict(self).items() if value and key not in ("pip", "read")}
        return json.dumps(rest, sort_keys=True) if rest else ""

    def local_files(self, project: Project) -> dict[str, Path]:
        """Returns the local files that the build gets, by their paths in the build."""
        files: dict[str, Path] = {}
        for place, name in self.places.items():
            source = (project.root / name).resolve()
            below = files_to_ship(source, tuple(self.named) if place == CODE else ()) if source.is_dir() else [Path()]
            files |= {str(Path(place, each)): source / each for each in below}
        return files


@functools.cache
def requirements_of(
    given: str | tuple[str, ...], project: Project, code: Path | None, named: tuple[str, ...], has_gpus: bool
) -> Requirements:
    """Reads the requirements from a file's path or from pip lines, and hashes the local packages that they name."""
    reader = _Reader(project, code and code.resolve())
    if isinstance(given, str):
        reader.add_file((project.root / Path(given).expanduser()).resolve())
    else:
        reader.add_lines(list(given), project.root, reader.needs.pip)
    needs = reader.needs
    needs.has_gpus, needs.named = has_gpus and bool(needs.conda), list(named) if CODE in needs.places else []
    if any(map(_HOLDS_A_PASSWORD.search, [*needs.pip, *needs.constraints, *needs.channels])):
        raise TrainyardError("a URL in them holds a password. Put that index in this machine's pip settings.")
    digest = hashlib.sha256()
    with reading():
        for place, file in needs.local_files(project).items():
            counts = not place.startswith(f"{CODE}/") or _BUILT_FROM.fullmatch(file.name)
            digest.update(os.fsencode(place) if counts or file.name == "__init__.py" else b"")
            digest.update(file.read_bytes() if counts and file.is_file() else b"")
    needs.digest = digest.hexdigest()[:16] if needs.places else ""
    return needs


class _Reader:
    def __init__(self, project: Project, code: Path | None) -> None:
        self.needs, self._root, self._code = Requirements(), project.root, code

    def add_file(self, file: Path) -> None:
        """Reads a file of any supported kind, which it tells by the file's name."""
        self.needs.read.append(os.path.relpath(file, self._root))
        if file.name == "uv.lock":
            self._add_uv_lock(file)
        elif file.suffix == ".toml":
            self._add_pyproject(file)
        elif file.suffix in (".yml", ".yaml"):
            self._add_environment(file)
        elif file.name in ("setup.py", "setup.cfg") and file.exists():
            self.add_lines([f"-e {file.parent.as_uri()}"], file.parent, self.needs.pip)
        elif file.name in ("poetry.lock", "pdm.lock", "pixi.lock", "Pipfile", "Pipfile.lock"):
            raise TrainyardError(f"{file.name} is not read. Name pyproject.toml, or export a requirements.txt from it.")
        else:
            self.add_lines(_text(file).splitlines(), file.parent, self.needs.pip)

    def add_lines(self, lines: list[str], folder: Path, target: list[str], depth: int = 0) -> None:
        """Adds pip lines to `target`. It follows `-r` and `-c`, and rewrites local paths for the build."""
        if depth > _DEEPEST_INCLUDE:
            raise TrainyardError(f"the files in {folder} include each other. Remove one of the `-r` lines.")
        for line in lines:
            plain = re.sub(r"(^|\s)#.*", "", line).strip()
            included, local = _INCLUDE.fullmatch(plain), _LOCAL.fullmatch(plain)
            if included and "://" not in plain:
                file, is_constraint = folder / included["file"], included["option"] in ("-c", "--constraint")
                self.needs.read.append(os.path.relpath(file, self._root))
                self.add_lines(
                    _text(file).splitlines(),
                    file.parent,
                    self.needs.constraints if is_constraint else target,
                    depth + 1,
                )
            elif local and _names_a_path(local):
                target.append(self._local_line(local, folder))
            else:
                target.append(line)

    def _local_line(self, found: re.Match[str], folder: Path) -> str:
        """Rewrites a line with a local path. pip resolves those from where it is run, mostly the repository's root."""
        name = Path(unquote(found["path"]) if found["url"] else found["path"].strip("'\"")).expanduser()
        bases = (
            [self._code, folder]
            if self._code and (folder == self._root or folder.is_relative_to(self._code))
            else [folder]
        )
        paths = [(base / name).resolve() for base in (*bases, self._root)]
        is_links = (found["before"] or "").startswith(("-f", "--find-links"))
        path = next(
            (each for each in paths if each.is_file() or (each.is_dir() and (is_links or _is_package(each)))), None
        )
        if path is None:
            raise TrainyardError(f"`{found[0]}` names no file, and no folder with a pyproject.toml or setup.py.")
        is_editable = bool(found["editable"] and self._code and path.is_relative_to(self._code))
        before = "-e " if is_editable else "" if found["editable"] else found["before"] or ""
        url = f"file://{quote(self._build_path(path, is_editable))}"
        return f"{before}{url}{found['after'] or ''} {found['marker'] or ''}".strip()

    def _build_path(self, path: Path, in_code: bool) -> str:
        """Returns the path in the build for a local path. An editable package gets the path it will have in the pod."""
        if in_code and self._code:
            self.needs.places[CODE] = os.path.relpath(self._code, self._root)
            return str(Path(CODE, path.relative_to(self._code)))
        place = f"{OWN_FOLDER}/local/{len(self.needs.places)}/{path.name}"
        self.needs.places[place] = os.path.relpath(path, self._root)
        return place

    def _add_pyproject(self, file: Path) -> None:
        settings = _parsed(file, tomllib.loads)
        own, tool = settings.get("project", {}), settings.get("tool", {})
        self.needs.replaces_uv_sync = True
        for name, source in tool.get("uv", {}).get("sources", {}).items():
            if not isinstance(source, dict) or "index" not in source:
                raise TrainyardError(
                    f"{file.name} takes {name} from a source that only uv reads. Name its uv.lock instead."
                )
        if "build-system" in settings or file.with_name("setup.py").exists():
            self.add_lines([f"-e {file.parent.as_uri()}"], file.parent, self.needs.pip)
        elif isinstance(wanted := own.get("dependencies"), list):
            self.add_lines([str(each) for each in wanted], file.parent, self.needs.pip)
        else:
            raise TrainyardError(f"{file} has no `dependencies` under [project], and no [build-system].")

    def _add_uv_lock(self, file: Path) -> None:
        packages = _parsed(file, tomllib.loads).get("package", [])
        if not file.with_name("pyproject.toml").is_file():
            raise TrainyardError(f"{file} needs its pyproject.toml beside it.")
        is_in_code = bool(self._code and file.is_relative_to(self._code))
        self.needs.uv_project, self.needs.replaces_uv_sync = self._build_path(file.parent, is_in_code), True
        # A version such as 2.10.0+cu128 is only on its publisher's index.
        indexes = {each["source"].get("registry") for each in packages if "+" in each.get("version", "")}
        self.needs.pip += [f"--extra-index-url {index}" for index in sorted(filter(None, indexes))]

    def _add_environment(self, file: Path) -> None:
        settings = _parsed(file, yaml.safe_load)
        if not isinstance(wanted := settings.get("dependencies"), list):
            raise TrainyardError(f"{file} has no list of `dependencies`, so it is no conda environment.")
        if settings.get("variables"):
            raise TrainyardError(f"the `variables` of {file.name} are not read. Move them to the run's `env`.")
        self.needs.conda = [*(str(each) for each in wanted if not isinstance(each, dict)), "pip"]
        self.needs.channels = [str(each) for each in settings.get("channels") or []]
        for section in (each for each in wanted if isinstance(each, dict)):
            self.add_lines([str(each) for each in section.get("pip") or []], file.parent, self.needs.pip)


def _names_a_path(found: re.Match[str]) -> bool:
    path = found["path"]
    return (
        bool(found["before"] or found["url"]) or path.startswith((".", "~")) or "/" in path or path.endswith(_ARCHIVES)
    )


def _is_package(folder: Path) -> bool:
    return (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file()


def _parsed(file: Path, parse: Any) -> dict[str, Any]:
    try:
        found = parse(_text(file))
    except (tomllib.TOMLDecodeError, yaml.YAMLError) as error:
        raise TrainyardError(f"{file} cannot be read: {' '.join(str(error).split())}") from None
    return found if isinstance(found, dict) else {}


def _text(file: Path) -> str:
    try:
        content = file.read_bytes()
        # `pip freeze >` writes UTF-16 in PowerShell.
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise TrainyardError(f"{file} cannot be read: {error.strerror}. For one package, write [NAME].") from None
    except UnicodeDecodeError:
        raise TrainyardError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
