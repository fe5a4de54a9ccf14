"""Environments of conda-forge packages.

`conda.txt` lists what is wanted, and `conda.lock` every package's file and hash. The lock names no server,
so it holds with any mirror.
"""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainyard.artifacts.recipe import Recipe, cache_folder
from trainyard.errors import TrainyardError
from trainyard.spec.cluster import Sources
from trainyard.system.waiting import retried

if TYPE_CHECKING:
    from rattler import RepoDataRecord

CHANNEL = "conda-forge"
IMAGE_PREFIX = "/opt/conda"
_TARGET_SYSTEM = {"__glibc": "2.36", "__linux": "5.10", "__unix": "0"}


@dataclass(frozen=True)
class CondaEnvironment(Recipe):
    """Lies in `env/`, with its paths set for `/opt/conda`."""

    lock: Path

    def sources(self) -> list[Path]:
        return [self.lock]

    def build(self, out: Path, mirrors: Sources) -> None:
        import rattler

        channel = str(rattler.Channel(mirrors.conda or CHANNEL).base_url).rstrip("/")
        lines = (line.split() for line in self.lock.read_text().splitlines() if not line.startswith("#"))
        records = [_record(channel, file, sha256) for file, sha256 in lines]
        places: dict[str, Any] = {"cache_dir": cache_folder() / "conda", "alternative_target_prefix": IMAGE_PREFIX}
        try:
            retried(
                lambda: asyncio.run(rattler.install(records, out / "env", show_progress=False, **places)), Exception
            )
        except Exception as error:
            raise TrainyardError(f"{error}\nCheck that {channel} answers, or set `mirrors.conda`.") from None


def _record(channel: str, file: str, sha256: str) -> "RepoDataRecord":
    import rattler

    subdir, file_name = file.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256))
    return rattler.RepoDataRecord(package, file_name, f"{channel}/{file}", channel)


def write_lock(folder: Path, mirrors: Sources) -> Path:
    """Solves the folder's `conda.txt` for Linux on x86-64."""
    import rattler

    wanted = folder / "conda.txt"
    if not wanted.is_file():
        raise TrainyardError(f"There is no {wanted}. List the conda-forge packages in it, one on each line.")
    specs = [spec for line in wanted.read_text().splitlines() if (spec := line.partition("#")[0].strip())]
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in _TARGET_SYSTEM.items()
    ]
    try:
        solving = rattler.solve(
            [mirrors.conda or CHANNEL], specs, platforms=["linux-64", "noarch"], virtual_packages=system
        )
        records = asyncio.run(solving)
    except Exception as error:
        raise TrainyardError(f"Could not solve {wanted}: {error}") from None
    if "# without dependencies" in wanted.read_text():
        records = [each for each in records if any(rattler.MatchSpec(spec).matches(each) for spec in specs)]
    lines = sorted(f"{record.subdir}/{record.file_name} {(record.sha256 or b'').hex()}" for record in records)
    lock = folder / "conda.lock"
    lock.write_text("\n".join(["# Written from conda.txt by `trainyard build --lock FOLDER`.", *lines, ""]))
    return lock
