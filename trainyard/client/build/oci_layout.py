"""One image in a folder, in the OCI layout."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainyard.client.build.recipe import BUILD_SECONDS
from trainyard.client.system.commands import run
from trainyard.client.system.files import sha256_of

_PLAIN_LAYER = "application/vnd.oci.image.layer.v1.tar"


@dataclass(frozen=True)
class OciLayout:
    """Reads and edits the image in `folder`."""

    folder: Path

    def blob(self, digest: str) -> Path:
        """Returns the path of the blob with this digest."""
        return self.folder / "blobs" / digest.replace(":", "/")

    def descriptor(self) -> dict[str, Any]:
        """Returns the descriptor of the image's manifest."""
        return dict(json.loads((self.folder / "index.json").read_text())["manifests"][0])

    def manifest(self) -> dict[str, Any]:
        return self._read(self.descriptor())

    def configuration(self) -> dict[str, Any]:
        return self._read(self.manifest()["config"])

    def parts(self) -> list[dict[str, Any]]:
        """Returns the descriptors of the image's layers and configuration."""
        manifest = self.manifest()
        return [*manifest["layers"], manifest["config"]]

    @contextmanager
    def with_layers_of(self, base: "OciLayout") -> Iterator[None]:
        """Makes the image that is written here reuse the base's layers. Compressing them again would take minutes.

        buildah skips a layer if a file is named after its uncompressed digest, and lists the layer by that digest.
        """
        known = dict(zip(base.configuration()["rootfs"]["diff_ids"], base.manifest()["layers"], strict=True))
        for digest in known:
            self.blob(digest).parent.mkdir(parents=True, exist_ok=True)
            self.blob(digest).touch()
        yield
        for digest in known:
            self.blob(digest).unlink()
        manifest = self.manifest()
        manifest["layers"] = [known.get(layer["digest"], layer) for layer in manifest["layers"]]
        for digest in {layer["digest"] for layer in manifest["layers"]}:
            if not self.blob(digest).exists():
                os.link(base.blob(digest), self.blob(digest))
        self._replace_manifest(json.dumps(manifest).encode())

    def compress_layers(self) -> None:
        """Compresses the plain layers with zstd, which every node unpacks several times faster than gzip."""
        manifest = self.manifest()
        plain = dict.fromkeys(layer["digest"] for layer in manifest["layers"] if layer["mediaType"] == _PLAIN_LAYER)
        compressed = {digest: self._compress(digest) for digest in plain}
        manifest["layers"] = [compressed.get(layer["digest"], layer) for layer in manifest["layers"]]
        self._replace_manifest(json.dumps(manifest).encode())

    def _compress(self, plain: str) -> dict[str, Any]:
        packed = self.folder / "layer.zst"
        run("zstd", "--quiet", "--threads=0", "-o", packed, self.blob(plain), timeout=BUILD_SECONDS)
        self.blob(plain).unlink()
        blob = packed.rename(self.blob(digest := f"sha256:{sha256_of(packed)}"))
        return {"mediaType": f"{_PLAIN_LAYER}+zstd", "digest": digest, "size": blob.stat().st_size}

    def _read(self, descriptor: dict[str, Any]) -> dict[str, Any]:
        return dict(json.loads(self.blob(descriptor["digest"]).read_text()))

    def _replace_manifest(self, content: bytes) -> None:
        old, digest = self.descriptor(), f"sha256:{hashlib.sha256(content).hexdigest()}"
        self.blob(old["digest"]).unlink()
        self.blob(digest).write_bytes(content)
        index = {"schemaVersion": 2, "manifests": [old | {"digest": digest, "size": len(content)}]}
        (self.folder / "index.json").write_text(json.dumps(index))
