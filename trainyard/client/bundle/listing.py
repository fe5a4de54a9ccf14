"""A bundle's list of contents, in CycloneDX."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from trainyard.client.bundle.packages import Package


def cyclonedx(stack: str, packages: Iterable[Package], hashes: dict[str, str]) -> dict[str, Any]:
    """Returns a CycloneDX document that lists the packages, and the files with their hashes."""
    # If a package is listed twice, keep the entry that has a licence and a hash.
    ordered = sorted(packages, key=lambda each: (bool(each.licences), each.sha256))
    unique = {(each.kind, each.name, each.version): each for each in ordered}
    files = ({"type": "file", "name": path, **_hashed(sha256)} for path, sha256 in sorted(hashes.items()))
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": {"type": "platform", "name": stack}},
        "components": [*map(_component, sorted(unique.values())), *files],
    }


def _hashed(sha256: str) -> dict[str, Any]:
    return {"hashes": [{"alg": "SHA-256", "content": sha256}]} if sha256 else {}


def _component(package: Package) -> dict[str, Any]:
    return {
        "type": "library",
        "name": package.name,
        "version": package.version,
        "purl": f"pkg:{package.kind}/{quote(package.name)}@{quote(package.version)}",
        "licenses": [{"license": {"name": name}} for name in package.licences],
        **_hashed(package.sha256),
    }
