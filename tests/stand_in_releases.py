"""The makers' servers on loopback, with programs of the caller's choice."""

import hashlib
import io
import tarfile
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import yaml

from trainyard.client.build.golang import GoProgram
from trainyard.client.build.official import DebianPackage, Release, ReleasedManifests, UpstreamImage
from trainyard.client.build.recipe import Recipe, ensure_built
from trainyard.client.system.commands import run
from trainyard.client.system.files import sha256_of
from trainyard.spec.platform.cluster import Sources


@dataclass
class ReleaseServer:
    folder: Path
    url: str = ""
    asked: list[str] = field(default_factory=list)

    def publish(self, release: Release, members: Mapping[str, bytes]) -> str:
        """Returns the archive's line for releases.lock."""
        (file := self.folder / release.path).parent.mkdir(parents=True, exist_ok=True)
        (_write_package if isinstance(release, DebianPackage) else _write_archive)(file, members)
        return f"{sha256_of(file)}  {release.title}\n"

    def publish_manifests(self, release: ReleasedManifests, documents: Sequence[object]) -> str:
        """Writes one document to each of the release's files. Returns their line for releases.lock."""
        texts = [yaml.dump(each, Dumper=yaml.CSafeDumper, explicit_start=True).encode() for each in documents]
        for path, text in zip(release.paths, texts, strict=True):
            (file := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text)
        return f"{hashlib.sha256(b''.join(texts)).hexdigest()}  {release.title}\n"


def _write_archive(file: Path, members: Mapping[str, bytes]) -> None:
    with tarfile.open(file, "w:gz", compresslevel=6) as archive:
        for name, content in members.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def _write_package(file: Path, programs: Mapping[str, bytes]) -> None:
    control = b"Package: stand-in\nVersion: 1\nArchitecture: amd64\n"
    with tempfile.TemporaryDirectory() as root:
        for name, content in {"DEBIAN/control": control, **{f"usr/bin/{k}": v for k, v in programs.items()}}.items():
            Path(root, name).parent.mkdir(0o755, parents=True, exist_ok=True)
            Path(root, name).write_bytes(content)
        run("dpkg-deb", "--build", "-Zxz", root, file)


@contextmanager
def release_server(folder: Path) -> Iterator[ReleaseServer]:
    served = ReleaseServer(folder)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *given: Any) -> None:
            super().__init__(*given, directory=folder)

        def log_request(self, *_: Any) -> None:
            served.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        served.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield served
        finally:
            server.shutdown()


def push_image(image: UpstreamImage, registry: str, program: bytes) -> str:
    """Returns the image's line for releases.lock. `registry` is an address, with or without a path."""
    with tempfile.TemporaryDirectory() as name:
        (context := Path(name, "context")).mkdir()
        (context / "program").write_bytes(program)
        (context / "Containerfile").write_text(f"FROM scratch\nCOPY --chmod=0755 program {image.path}\n")
        buildah = ("buildah", "--storage-driver=vfs", f"--root={name}/store", f"--runroot={name}/run")
        run(*buildah, "build", "--isolation=chroot", "--tag=own", context)
        target = f"docker://{registry}/{image.title}"
        run(*buildah, "push", "--tls-verify=false", f"--digestfile={name}/digest", "own", target)
        return f"{Path(name, 'digest').read_text().removeprefix('sha256:')}  {image.title}\n"


@dataclass(frozen=True)
class _Compiled(GoProgram):
    """Spares the tests minutes of compiling."""

    def needs(self) -> list[Recipe]:
        return []

    def build(self, out: Path, mirrors: Sources) -> None:
        (out / "bin").mkdir()
        (out / "bin" / next(iter(self.programs))).write_text("compiled")


def obtain(real: GoProgram, mirrors: Sources) -> tuple[str, str]:
    """Returns the program's text, which is `compiled` unless it was downloaded, and what was reported."""
    said: list[str] = []
    recipe = _Compiled(real.name, real.module, real.bootstrap, real.programs)
    (program,) = (ensure_built(recipe, mirrors, said.append) / "bin").iterdir()
    return program.read_text(), "\n".join(said)
