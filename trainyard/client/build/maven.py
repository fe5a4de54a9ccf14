"""Jars from a Maven repository.

`pom.xml` lists what is wanted, and `maven.lock` every jar's path and hash. Only writing the lock needs Java.
"""

import hashlib
import os
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from trainyard.client.build.recipe import BUILD_SECONDS, Recipe, cache_folder
from trainyard.client.system.commands import run
from trainyard.client.system.files import sha256_of
from trainyard.client.system.waiting import with_retries
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import Sources


@dataclass(frozen=True)
class JarArchive(Recipe):
    """Downloads a lock file's jars, checks their hashes, and packs them into one tar file."""

    lock: Path
    maven: Recipe
    """Maven's own package, which knows the repository that it uses by default."""

    def key_inputs(self) -> dict[str, object]:
        return {"lock": self.lock, "maven": self.maven}

    def needs(self) -> list[Recipe]:
        return [self.maven]

    def sources(self) -> list[Path]:
        return [self.lock]

    @property
    def file(self) -> Path:
        return self.folder / "jars.tar"

    def build(self, out: Path, mirrors: Sources) -> None:
        import httpx2

        repository = (mirrors.maven or self._default_repository()).rstrip("/")
        pinned = dict(line.split() for line in self.lock.read_text().splitlines() if not line.startswith("#"))

        def fetch(path: str) -> Path:
            try:
                content = with_retries(
                    lambda: client.get(f"{repository}/{path}").raise_for_status(), httpx2.HTTPError
                ).content
            except httpx2.HTTPError as error:
                raise TrainyardError(f"{error}\nCheck that {repository} answers, or set `mirrors.maven`.") from None
            if hashlib.sha256(content).hexdigest() != pinned[path]:
                raise TrainyardError(f"{path} from {repository} does not have its pinned hash.")
            (jar := out / path.replace("/", ".")).write_bytes(content)
            return jar

        with httpx2.Client(follow_redirects=True, timeout=120) as client, ThreadPoolExecutor(4) as threads:
            jars = list(threads.map(fetch, pinned))
        with tarfile.open(out / self.file.name, "w") as archive:
            for jar in jars:
                jar.chmod(0o644)
                archive.add(jar, jar.name)
                jar.unlink()

    def _default_repository(self) -> str:
        with zipfile.ZipFile(next(self.maven.folder.rglob("maven-model-builder-*.jar"))) as jar:
            defaults = ElementTree.fromstring(jar.read("org/apache/maven/model/pom-4.0.0.xml"))
        return str(defaults.findtext("{*}repositories/{*}repository/{*}url"))


def write_jar_lock(folder: Path) -> Path:
    """Writes `maven.lock` from the folder's `pom.xml`, with this machine's `mvn` and settings. Returns its path."""
    with tempfile.TemporaryDirectory() as jars:
        run(
            *("mvn", "--batch-mode", "--quiet", f"--file={folder / 'pom.xml'}", "dependency:copy-dependencies"),
            *(f"-Dmaven.repo.local={cache_folder() / 'maven'}", f"-DoutputDirectory={jars}"),
            *("-DincludeScope=runtime", "-Dmdep.useRepositoryLayout=true"),
            timeout=BUILD_SECONDS,
        )
        found = sorted(Path(jars).rglob("*.jar"))
        lines = [f"{os.path.relpath(jar, jars)} {sha256_of(jar)}" for jar in found]
    (lock := folder / "maven.lock").write_text(
        "\n".join(["# Written from pom.xml by `trainyard build --lock FOLDER`.", *lines, ""])
    )
    return lock
