"""Downloads programs as their upstream projects publish them: in an archive, a Debian package or an image."""

import shutil
import ssl
import tarfile
import tempfile
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import ClassVar

from trainyard.client.build.image import login_options, own_buildah
from trainyard.client.build.release_access import are_switched_off, is_reachable, may_try_public_servers
from trainyard.client.system.commands import run
from trainyard.client.system.files import sha256_of
from trainyard.client.system.orphans import cancelled
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import Sources

LOCK = Path(__file__).with_name("releases.lock")
_CONNECT_SECONDS, _SILENT_SECONDS, _PULL_SECONDS = 3, 20, 900
_LEAST_BYTES_A_SECOND = 100_000  # below it, compiling is faster on any machine


@dataclass(frozen=True)
class UpstreamBuild(ABC):
    """Says where an upstream project publishes its own build of a version."""

    home: str
    """The URL of the makers' server."""
    repository: str
    version: str
    mirror: ClassVar[str]
    """The key under `mirrors` that names another server."""

    @property
    @abstractmethod
    def title(self) -> str:
        """Returns the name that the lock file has for this build."""

    @property
    @abstractmethod
    def probe_url(self) -> str:
        """Returns the URL that shows whether the makers' server can be reached."""

    @abstractmethod
    def fetch(self, server: str, programs: list[str], out: Path) -> None:
        """Downloads the named programs into the folder `out`. Raises if the download does not match its pin."""

    @property
    def package(self) -> str:
        """Returns the name that a bundle's list of contents has for this build."""
        return self.repository

    @property
    def pin(self) -> str:
        """Returns the SHA-256 that the lock file has for this build."""
        lines = (line.split() for line in LOCK.read_text().splitlines() if not line.startswith("#"))
        return {title: sha256 for sha256, title in lines}[self.title]

    def check(self, file: Path) -> None:
        """Raises unless the file matches the pin."""
        if (found := sha256_of(file)) != self.pin:
            raise TrainyardError(f"{self.title} has the SHA-256 {found}, and trainyard pins {self.pin}.")

    def server(self, mirrors: Sources) -> str | None:
        """Returns the URL of the server to download from, or None if the program must be compiled."""
        own: str | None = getattr(mirrors, self.mirror)
        if own and not are_switched_off():
            return own
        return self.home if may_try_public_servers(mirrors) and is_reachable(self.probe_url) else None


@dataclass(frozen=True)
class Release(UpstreamBuild):
    """Takes programs from a release's archive."""

    archive: str
    """The file's name, in which `{}` stands for the version."""
    mirror = "releases"

    @property
    def title(self) -> str:
        return self.archive.format(self.version)

    @property
    def path(self) -> str:
        """Returns the archive's path on GitHub, and below a mirror's URL."""
        return f"{self.repository}/releases/download/v{self.version}/{self.title}"

    @property
    def probe_url(self) -> str:
        # The archive itself, since GitHub sends downloads to another host, which may be blocked.
        return f"{self.home}/{self.path}"

    def fetch(self, server: str, programs: list[str], out: Path) -> None:
        with tempfile.TemporaryDirectory(dir=out) as work:
            _download(f"{server.rstrip('/')}/{self.path}", archive := Path(work, self.title))
            self.check(archive)
            _unpack(self._as_tar(archive), programs, out)

    def _as_tar(self, archive: Path) -> Path:
        return archive


@dataclass(frozen=True)
class DebianPackage(Release):
    """Takes programs from a package in an apt repository that the makers keep on GitHub."""

    folder: str
    """The package's branch and folder."""

    @property
    def package(self) -> str:
        return self.archive.partition("_")[0]

    @property
    def path(self) -> str:
        return f"{self.repository}/raw/{self.folder}/{self.title}"

    def _as_tar(self, archive: Path) -> Path:
        run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" > "$1"', archive, tar := archive.with_suffix(".tar"))
        return tar


@dataclass(frozen=True)
class ReleasedManifests(UpstreamBuild):
    """Joins YAML files from a release's tag into one. The pin is that of the joined file."""

    files: tuple[str, ...]
    mirror = "releases"

    @property
    def title(self) -> str:
        return f"{self.repository}-{self.version}-manifests"

    @property
    def paths(self) -> list[str]:
        """Returns the files' paths on GitHub, and below a mirror's URL."""
        return [f"{self.repository}/raw/v{self.version}/{file}" for file in self.files]

    @property
    def probe_url(self) -> str:
        return f"{self.home}/{self.paths[0]}"

    def fetch(self, server: str, programs: list[str], out: Path) -> None:
        with tempfile.TemporaryDirectory(dir=out) as work, (out / "manifests.yaml").open("wb") as joined:
            for path in self.paths:
                _download(f"{server.rstrip('/')}/{path}", file := Path(work, PurePosixPath(path).name))
                joined.write(file.read_bytes())
        self.check(out / "manifests.yaml")


@dataclass(frozen=True)
class UpstreamImage(UpstreamBuild):
    """Copies one program out of an official image."""

    tag: str
    """The image's tag, in which `{}` stands for the version."""
    path: str
    mirror = "images"

    @property
    def title(self) -> str:
        return f"{self.repository}:{self.tag.format(self.version)}"

    @property
    def probe_url(self) -> str:
        return f"{self.home}/v2/"

    def fetch(self, server: str, programs: list[str], out: Path) -> None:
        scheme, _, place = server.rstrip("/").partition("://")
        # buildah checks the manifest against the digest, and each layer against the manifest.
        image = f"{place}/{self.repository}@sha256:{self.pin}"
        (program,) = programs
        with tempfile.TemporaryDirectory(dir=out) as work:
            Path(work, "Containerfile").write_text(f"FROM scratch\nCOPY --from=official {self.path} /{program}\n")
            run(
                *(*own_buildah(Path(work)), "build", *login_options()),
                *("--isolation=chroot", "--retry=0", f"--tls-verify={scheme == 'https'}"),
                *(f"--build-context=official=docker-image://{image}", f"--output=type=local,dest={work}/out", work),
                env={"TMPDIR": work},
                timeout=_PULL_SECONDS,
            )
            Path(work, "out", program).rename(out / program)


def _download(url: str, file: Path) -> None:
    import httpx2  # slow to import, and seldom needed

    timeout, started = httpx2.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS), time.monotonic()
    try:
        trust = ssl.create_default_context()
        with httpx2.stream("GET", url, timeout=timeout, verify=trust, follow_redirects=True) as answer:
            if not answer.is_success:
                raise TrainyardError(f"The server answers {answer.status_code} for {file.name}.")
            with file.open("wb") as written:
                for part in answer.iter_bytes():
                    written.write(part)
                    if cancelled.is_set():
                        raise TrainyardError("It was interrupted.")
                    if time.monotonic() - started > _SILENT_SECONDS + written.tell() / _LEAST_BYTES_A_SECOND:
                        raise TrainyardError(f"The server sends {file.name} too slowly.")
    except httpx2.HTTPError as error:
        raise TrainyardError(f"The server does not answer for {file.name}: {error}") from None


def _unpack(archive: Path, programs: list[str], out: Path) -> None:
    """Extracts the programs by their file names. No path in the archive decides where anything is written."""
    try:
        with tarfile.open(archive, "r|*") as members:
            for member in members:
                name = PurePosixPath(member.name).name
                if name in programs and member.isfile() and (content := members.extractfile(member)):
                    with (out / name).open("wb") as file:
                        shutil.copyfileobj(content, file)
                    (out / name).chmod(0o755)
    except tarfile.TarError as error:
        raise TrainyardError(f"{archive.name} cannot be unpacked: {error}.") from None
    if lacking := [name for name in programs if not (out / name).exists()]:
        raise TrainyardError(f"{archive.name} holds no {' and no '.join(lacking)}.")
