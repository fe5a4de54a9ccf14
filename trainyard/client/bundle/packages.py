"""Lists the upstream packages in a bundle's artifacts, wheels and apt repositories."""

import json
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from trainyard.client.build.conda import CondaEnvironment, SolvedEnvironment
from trainyard.client.build.debian import DebianRoot
from trainyard.client.build.golang import GoProgram
from trainyard.client.build.image import Image
from trainyard.client.build.maven import JarArchive
from trainyard.client.build.recipe import BUILD_SECONDS, Recipe, cache_folder
from trainyard.client.build.releases import OFFICIAL
from trainyard.client.build.simple_recipes import PythonPackages
from trainyard.client.bundle import licences
from trainyard.client.system.commands import run
from trainyard.client.system.files import sha256_of
from trainyard.spec.platform.cluster import Sources


@dataclass(frozen=True, order=True)
class Package:
    """Describes one upstream package in a bundle's list of contents."""

    kind: str
    """The package's type in a package URL, such as `pypi`."""
    name: str
    version: str
    licences: tuple[str, ...] = ()
    sha256: str = ""


def in_artifact(recipe: Recipe) -> Iterable[Package]:
    """Returns the upstream packages in a built artifact."""
    match recipe:
        case CondaEnvironment() | SolvedEnvironment():
            records = (json.loads(file.read_text()) for file in recipe.folder.glob("env/conda-meta/*.json"))
            return (_of_conda(each) for each in records)
        case DebianRoot():
            return _in_root(recipe.folder / "root")
        case GoProgram() if recipe.is_official:
            official = OFFICIAL[recipe.name]
            return [Package("generic", official.package, official.version)]
        case GoProgram():
            return _in_program(recipe)
        case JarArchive():
            return _in_jars(recipe)
        case PythonPackages():
            return (_of_wheel(file.read_text("utf-8")) for file in recipe.folder.glob("*.dist-info/METADATA"))
        case Image() if _runs_pip(recipe.context / "Containerfile"):
            return _in_layers(recipe)
    return []


def _runs_pip(file: Path) -> bool:
    return file.is_file() and bool(re.search(r"pip |PIP_", file.read_text("utf-8", "replace")))


def _of_conda(record: dict[str, str]) -> Package:
    """Reads the licence from the unpacked package, since a record that was made from a lock file has none."""
    index = Path(record["extracted_package_dir"], "info/index.json")
    stated = json.loads(index.read_text()).get("license") if index.is_file() else None
    return Package("conda", record["name"], record["version"], (stated,) if stated else (), record["sha256"])


def _of_wheel(metadata: str, sha256: str = "") -> Package:
    fields = HeaderParser().parsestr(metadata)
    return Package("pypi", fields["Name"].lower(), fields["Version"], tuple(licences.of_wheel(metadata)), sha256)


def in_wheels(folder: Path) -> Iterator[Package]:
    """Yields the package of each wheel in the folder."""
    for file in folder.glob("*.whl"):
        with zipfile.ZipFile(file) as wheel:
            name = next(each for each in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", each))
            yield _of_wheel(wheel.read(name).decode(), sha256_of(file))


def _in_layers(image: Image) -> Iterator[Package]:
    below = len(image.base.layout.manifest()["layers"]) if image.base else 0
    with tempfile.TemporaryDirectory() as folder:
        for layer in image.layout.manifest()["layers"][below:]:
            # tar fails on a layer that has no such file.
            script = 'tar --extract --file="$0" --wildcards "*.dist-info/METADATA" || true'
            run("sh", "-c", script, image.layout.blob(layer["digest"]), cwd=Path(folder), timeout=BUILD_SECONDS)
        yield from (_of_wheel(file.read_text("utf-8")) for file in Path(folder).rglob("METADATA"))


def _of_debian(control: str, root: Path) -> Package:
    fields = HeaderParser().parsestr(control)
    # Packages of one source may share a notice, through a link.
    notice = root / "usr/share/doc" / fields["Package"] / "copyright"
    stated = licences.of_debian(notice.read_text("utf-8", "replace")) if notice.is_file() else []
    return Package("deb/debian", fields["Package"], fields["Version"], tuple(stated), fields.get("SHA256", ""))


def _in_root(root: Path) -> Iterator[Package]:
    return (_of_debian(each, root) for each in (root / "var/lib/dpkg/status").read_text("utf-8").strip().split("\n\n"))


def in_repository(folder: Path) -> Iterator[Package]:
    """Yields the Debian packages of a flat apt repository."""
    script = 'dpkg-deb --fsys-tarfile "$0" | tar --extract --skip-old-files --wildcards "./usr/share/doc/*" || true'
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda file: run("sh", "-c", script, file, cwd=Path(root)), folder.glob("*.deb")))
        for each in (folder / "Packages").read_text("utf-8").strip().split("\n\n"):
            yield _of_debian(each, Path(root))


def _in_program(recipe: GoProgram) -> Iterator[Package]:
    """Yields the Go modules that were linked into the programs."""
    listed = recipe.go("version", "-m", recipe.folder / "bin", env=recipe.environment(Sources()))
    for name, version in re.findall(r"(?m)^\t(?:mod|dep|=>)\t(\S+)\t(\S+)\th1:", listed):
        folder = cache_folder() / "go/modules" / re.sub("[A-Z]", lambda big: f"!{big[0].lower()}", f"{name}@{version}")
        notices = (file for file in folder.glob("*") if re.match("(?i)licen[cs]e|copying", file.name))
        text = "\n".join(file.read_text("utf-8", "replace") for file in notices if file.is_file())
        yield Package("golang", name, version, tuple(licences.by_wording(text)))


def _in_jars(recipe: JarArchive) -> Iterator[Package]:
    with tarfile.open(recipe.file) as archive:
        for path, sha256 in (line.split() for line in recipe.lock.read_text().splitlines() if line[:1] != "#"):
            *group, name, version, _ = path.split("/")
            with zipfile.ZipFile(archive.extractfile(path.replace("/", ".")) or "") as jar:
                notices = (each for each in jar.namelist() if re.fullmatch(r"(?i)(meta-inf/)?licen[cs]e[^/]*", each))
                text = "\n".join(jar.read(each).decode(errors="replace") for each in notices)
            yield Package("maven", f"{'.'.join(group)}/{name}", version, tuple(licences.by_wording(text)), sha256)
