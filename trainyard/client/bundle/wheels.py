"""trainyard and its Python packages, for the machine that runs Pulumi."""

import shutil
from pathlib import Path

from trainyard.client.build.pip_settings import pip
from trainyard.client.project.scaffold import own_source
from trainyard.spec.platform.cluster import Sources
from trainyard.spec.project import SHIPPED

_PLATFORMS = ("manylinux2014_x86_64", "manylinux_2_28_x86_64", "manylinux_2_34_x86_64")


def gather_wheels(python: str, mirrors: Sources, out: Path) -> None:
    """Puts the wheels of trainyard, its dependencies and pip into `out`, for this version of Python."""
    target = ["--only-binary=:all:", f"--python-version={python}", *(f"--platform={each}" for each in _PLATFORMS)]
    for name in ("runtime.txt", "pip.txt"):
        pip(mirrors, "download", *target, f"--dest={out}", "--require-hashes", "-r", SHIPPED / "requirements" / name)
    source, wheel = own_source()
    if wheel:
        shutil.copy(wheel, out)
    else:
        pip(mirrors, "wheel", f"--wheel-dir={out}", source)
