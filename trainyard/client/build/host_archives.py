"""Archives that the roles copy to hosts."""

import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

from trainyard.client.build.image import Image
from trainyard.client.build.recipe import BUILD_SECONDS, Recipe
from trainyard.client.system.commands import run
from trainyard.spec.platform.cluster import Sources


@dataclass(frozen=True)
class ProgramArchive(Recipe):
    """Packs programs of another artifact, which hosts unpack into /usr/local/bin."""

    origin: Recipe
    bin_folder: str
    programs: tuple[str, ...]

    def key_inputs(self) -> dict[str, object]:
        return {"origin": self.origin, "bin_folder": self.bin_folder, "programs": self.programs}

    def needs(self) -> list[Recipe]:
        return [self.origin]

    @property
    def file(self) -> Path:
        return self.folder / "programs.tar.zst"

    def build(self, out: Path, mirrors: Sources) -> None:
        run(
            *("tar", "--create", "--zstd", "--dereference", "--owner=0", "--group=0", "--mode=0755"),
            f"--file={out / self.file.name}",
            f"--directory={self.origin.folder / self.bin_folder}",
            *self.programs,
            timeout=BUILD_SECONDS,
        )


@dataclass(frozen=True)
class ImageArchive(Recipe):
    """Packs several images into one OCI archive, which holds each shared layer once."""

    images: dict[str, Image]
    """The images, by the reference that each gets on the host."""

    def key_inputs(self) -> dict[str, object]:
        return {"images": self.images}

    def needs(self) -> list[Recipe]:
        return list(self.images.values())

    @property
    def file(self) -> Path:
        return self.folder / "images.tar"

    def build(self, out: Path, mirrors: Sources) -> None:
        manifests = [
            image.layout.descriptor() | {"annotations": {"io.containerd.image.name": reference}}
            for reference, image in self.images.items()
        ]
        blobs = {
            part["digest"]: image.layout.blob(part["digest"])
            for image in self.images.values()
            for part in (image.layout.descriptor(), *image.layout.parts())
        }
        with tarfile.open(out / self.file.name, "w") as archive:
            _add_json(archive, "oci-layout", {"imageLayoutVersion": "1.0.0"})
            _add_json(archive, "index.json", {"schemaVersion": 2, "manifests": manifests})
            for digest, path in blobs.items():
                archive.add(path, f"blobs/{digest.replace(':', '/')}")


@dataclass(frozen=True)
class TopLayer(Recipe):
    """Holds an image's last layer, so that hosts can have the same programs as the image's pods."""

    image: Image

    def key_inputs(self) -> dict[str, object]:
        return {"image": self.image}

    def needs(self) -> list[Recipe]:
        return [self.image]

    @property
    def file(self) -> Path:
        return self.folder / "layer.tar.zst"

    def build(self, out: Path, mirrors: Sources) -> None:
        layout = self.image.layout
        (out / self.file.name).hardlink_to(layout.blob(layout.manifest()["layers"][-1]["digest"]))


def _add_json(archive: tarfile.TarFile, name: str, value: object) -> None:
    data = json.dumps(value).encode()
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    archive.addfile(entry, io.BytesIO(data))
