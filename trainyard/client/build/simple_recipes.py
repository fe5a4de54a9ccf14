"""Recipes that take one command each."""

from dataclasses import dataclass
from pathlib import Path

from trainyard.client.build.pip_settings import pip
from trainyard.client.build.recipe import Recipe
from trainyard.client.system.commands import run
from trainyard.client.system.files import files_in
from trainyard.spec.platform.cluster import Sources


@dataclass(frozen=True)
class PythonPackages(Recipe):
    """Installs the wheels of a requirements file with hashes, for Python 3.11 on Linux."""

    requirements: Path

    def key_inputs(self) -> dict[str, object]:
        return {"requirements": self.requirements}

    def sources(self) -> list[Path]:
        return [self.requirements]

    def build(self, out: Path, mirrors: Sources) -> None:
        pip(
            mirrors,
            *("install", "--require-hashes", "--only-binary=:all:"),
            *("--python-version=3.11", "--platform=manylinux2014_x86_64", "--platform=manylinux_2_28_x86_64"),
            *("--no-compile", "--target", out, "-r", self.requirements),
        )


@dataclass(frozen=True)
class SharedLibrary(Recipe):
    """Compiles one C file into a shared library."""

    source: Path
    soname: str

    def key_inputs(self) -> dict[str, object]:
        return {"source": self.source, "soname": self.soname}

    def sources(self) -> list[Path]:
        return [self.source]

    def build(self, out: Path, mirrors: Sources) -> None:
        flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Werror", f"-Wl,-soname,{self.soname}"]
        run("gcc", *flags, "-o", out / self.soname, self.source)


@dataclass(frozen=True)
class StaticProgram(Recipe):
    """Compiles one C file into a static program."""

    source: Path
    file: str

    def key_inputs(self) -> dict[str, object]:
        return {"source": self.source, "file": self.file}

    def sources(self) -> list[Path]:
        return [self.source]

    def build(self, out: Path, mirrors: Sources) -> None:
        run("gcc", "-static", "-s", "-O2", "-Wall", "-Werror", "-o", out / self.file, self.source)


@dataclass(frozen=True)
class StrippedProgram(Recipe):
    """Copies one program of another artifact, without its symbols."""

    origin: Recipe
    path: str

    def key_inputs(self) -> dict[str, object]:
        return {"origin": self.origin, "path": self.path}

    def needs(self) -> list[Recipe]:
        return [self.origin]

    def build(self, out: Path, mirrors: Sources) -> None:
        run("strip", "-o", out / Path(self.path).name, self.origin.folder / self.path)


@dataclass(frozen=True)
class SourceFiles(Recipe):
    """Copies some of the files and folders below `base`."""

    base: Path
    entries: tuple[str, ...]

    def key_inputs(self) -> dict[str, object]:
        return {"base": self.base, "entries": self.entries}

    def sources(self) -> list[Path]:
        return [self.base / entry for entry in self.entries]

    def build(self, out: Path, mirrors: Sources) -> None:
        for file in (file for source in self.sources() for file in files_in(source)):
            target = out / file.relative_to(self.base)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(file.read_bytes())
