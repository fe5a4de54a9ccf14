import hashlib
import json
import subprocess
from pathlib import Path
from typing import Any

from trainyard.client.build.oci_layout import OciLayout


def stored(layout: OciLayout, content: bytes) -> dict[str, Any]:
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    layout.blob(digest).parent.mkdir(parents=True, exist_ok=True)
    layout.blob(digest).write_bytes(content)
    return {"digest": digest, "size": len(content)}


def write_image(layout: OciLayout, layers: list[dict[str, Any]], uncompressed: list[str]) -> None:
    configuration = stored(layout, json.dumps({"rootfs": {"diff_ids": uncompressed}}).encode())
    manifest = stored(layout, json.dumps({"config": configuration, "layers": layers}).encode())
    (layout.folder / "index.json").write_text(json.dumps({"manifests": [manifest]}))


def test_an_image_gets_the_files_of_those_layers_that_it_shares_with_its_base(tmp_path: Path) -> None:
    base, image = OciLayout(tmp_path / "base"), OciLayout(tmp_path / "image")
    shared, unused = stored(base, b"shared"), stored(base, b"unused")
    write_image(base, [shared, unused], ["sha256:a", "sha256:b"])
    with image.with_layers_of(base):
        assert image.blob("sha256:a").exists()
        own = stored(image, b"own")
        write_image(image, [{"digest": "sha256:a", "size": 0}, own], ["sha256:a", "sha256:c"])

    assert image.manifest()["layers"] == [shared, own]
    assert image.blob(shared["digest"]).samefile(base.blob(shared["digest"]))
    files = {f"sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}" for file in image.folder.glob("blobs/*/*")}
    assert files == {each["digest"] for each in (image.descriptor(), *image.parts())}


def test_only_plain_layers_are_compressed_and_a_repeated_one_stays_in_both_places(tmp_path):
    image, kind = OciLayout(tmp_path), "application/vnd.oci.image.layer.v1.tar"
    plain = stored(image, b"plain" * 100) | {"mediaType": kind}
    packed = stored(image, b"packed") | {"mediaType": f"{kind}+gzip"}
    write_image(image, [plain, packed, plain], ["sha256:a", "sha256:b", "sha256:a"])
    image.compress_layers()

    first, second, third = image.manifest()["layers"]
    content = image.blob(first["digest"]).read_bytes()
    assert (first, second, third) == (stored(image, content) | {"mediaType": f"{kind}+zstd"}, packed, first)
    assert subprocess.check_output(["zstd", "--decompress"], input=content, timeout=30) == b"plain" * 100
    assert not image.blob(plain["digest"]).exists()
