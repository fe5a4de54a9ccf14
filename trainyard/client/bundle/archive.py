"""A bundle's tar file. Each content is stored once in `blobs/`, by its hash, and bundle.json says where it belongs."""

import io
import json
import tarfile
from pathlib import Path
from typing import Any

from trainyard.client.system.files import sha256_of
from trainyard.common.errors import TrainyardError

TOP, MANIFEST, FORMAT = "trainyard-bundle", "bundle.json", 1
Entries = dict[str, dict[str, Any]]


def entries_of(files: dict[str, Path]) -> Entries:
    """Returns each file's entry in bundle.json: a link's target, or the file's hash and whether it is executable."""

    def entry(place: str, file: Path) -> dict[str, Any]:
        if file.is_symlink() and not place.startswith(".trainyard/"):  # a run's `code` keeps links too
            return {"link": str(file.readlink())}
        return {"sha256": sha256_of(file), "executable": bool(file.stat().st_mode & 0o100)}

    return {place: entry(place, file) for place, file in sorted(files.items())}


def hashes_in(bundle: Path) -> set[str]:
    """Returns the hashes of the files that a project has after installing `bundle`, which may be just bundle.json."""
    try:
        if tarfile.is_tarfile(bundle):
            with tarfile.open(bundle) as archive:
                manifest = json.load(archive.extractfile(f"{TOP}/{MANIFEST}") or io.BytesIO())
        else:
            manifest = json.loads(bundle.read_bytes())
        return {each["sha256"] for each in manifest["files"].values() if "sha256" in each}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or f"it is neither a bundle nor its {MANIFEST}"
        raise TrainyardError(f"Cannot read {bundle}: {cause}.") from None


def write(target: Path, documents: dict[str, Any], blobs: dict[str, Path]) -> None:
    """Writes the bundle with the JSON documents, the installer and the blobs. A failure leaves no partial file."""
    unfinished = target.with_name(f"{target.name}.unfinished")
    texts = {name: json.dumps(value, indent=1).encode() for name, value in documents.items()}
    try:
        with tarfile.open(unfinished, "w") as archive:
            for name, content in (texts | {"install": Path(__file__).with_name("install.py").read_bytes()}).items():
                archive.addfile(_member(name, len(content)), io.BytesIO(content))
            for sha256, file in blobs.items():
                with file.open("rb") as stream:
                    archive.addfile(_member(f"blobs/{sha256}", file.stat().st_size), stream)
        unfinished.replace(target)
    except OSError as error:
        raise TrainyardError(f"Cannot write {target}: {error.strerror}.") from None
    finally:
        unfinished.unlink(missing_ok=True)


def _member(name: str, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(f"{TOP}/{name}")
    member.size, member.mode = size, 0o755 if name == "install" else 0o644
    return member
