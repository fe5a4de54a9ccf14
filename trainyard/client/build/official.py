"""Downloads programs as their upstream projects publish them: in a release's archive, or in an image."""

import re
import shutil
import ssl
import tarfile
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import ClassVar

from trainyard.client.build.image import login_options, own_buildah
from trainyard.client.system.commands import run
from trainyard.client.system.files import sha256_of
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import Sources

_CONNECT_SECONDS, _SILENT_SECONDS, _PULL_SECONDS = 3, 20, 900


@dataclass(frozen=True)
class UpstreamBuild(ABC):
    """Says where an upstream project publishes its own build of a version."""

    repository: str
    version: str
    mirror: ClassVar[str]
    """The key under `mirrors` that names its server."""

    def server(self, mirrors: Sources) -> str | None:
        """Returns the URL of the server to download from, or None if there is none."""
        url: str | None = getattr(mirrors, self.mirror)
        return url

    @abstractmethod
    def fetch(self, server: str, programs: list[str], out: Path) -> None:
        """Downloads the named programs into the folder `out`."""


@dataclass(frozen=True)
class Release(UpstreamBuild):
    """Takes programs from a release's archive, which must match the checksums that are published beside it."""

    archive: str
    checksums: str
    """In `archive` and `checksums`, which are file names, `{}` stands for the version."""
    mirror = "releases"

    def fetch(self, server: str, programs: list[str], out: Path) -> None:
        place = f"{server.rstrip('/')}/{self.repository}/releases/download/v{self.version}"
        name, checksums = self.archive.format(self.version), self.checksums.format(self.version)
        with tempfile.TemporaryDirectory(dir=out) as work:
            listed = _download(f"{place}/{checksums}", Path(work)).read_text("utf-8", "replace")
            if not (line := re.search(rf"(?m)^([0-9a-f]{{64}}) [ *](\S*/)?{re.escape(name)}\s*$", listed)):
                raise TrainyardError(f"{checksums} does not list {name}.")
            archive = _download(f"{place}/{name}", Path(work))
            if (found := sha256_of(archive)) != line[1]:
                raise TrainyardError(f"{name} has the SHA-256 {found}, and {checksums} says {line[1]}.")
            _unpack(archive, programs, out)


@dataclass(frozen=True)
class UpstreamImage(UpstreamBuild):
    """Copies one program out of an official image."""

    tag: str
    """The image's tag, in which `{}` stands for the version."""
    path: str
    mirror = "images"

    def fetch(self, server: str, programs: list[str], out: Path) -> None:
        scheme, _, place = server.rstrip("/").partition("://")
        image, (program,) = f"{place}/{self.repository}:{self.tag.format(self.version)}", programs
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


def _download(url: str, folder: Path) -> Path:
    import httpx2  # slow to import, and seldom needed

    timeout, file = httpx2.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS), folder / url.rpartition("/")[2]
    try:
        trust = ssl.create_default_context()
        with httpx2.stream("GET", url, timeout=timeout, verify=trust, follow_redirects=True) as answer:
            if not answer.is_success:
                raise TrainyardError(f"The server answers {answer.status_code} for {file.name}.")
            with file.open("wb") as written:
                written.writelines(answer.iter_bytes())
    except httpx2.HTTPError as error:
        raise TrainyardError(f"The server does not answer for {file.name}: {error}") from None
    return file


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
