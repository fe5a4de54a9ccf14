"""trainyard and its Python packages, for the machine that runs Pulumi."""

import shutil
import sys
from pathlib import Path

from trainyard.artifacts.recipe import BUILD_SECONDS
from trainyard.spec.cluster import Sources
from trainyard.spec.project import SHIPPED
from trainyard.system.commands import run
from trainyard.workspace.scaffold import own_source

_PLATFORMS = ("manylinux2014_x86_64", "manylinux_2_28_x86_64", "manylinux_2_34_x86_64")


def gather_wheels(python: str, mirrors: Sources, out: Path) -> None:
    env = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"} | ({"PIP_INDEX_URL": mirrors.pip} if mirrors.pip else {})

    def pip(*words: str | Path) -> None:
        run(sys.executable, "-m", "pip", *words, "--no-deps", env=env, timeout=BUILD_SECONDS)

    target = ["--only-binary=:all:", f"--python-version={python}", *(f"--platform={each}" for each in _PLATFORMS)]
    for name in ("runtime.txt", "pip.txt"):
        pip("download", *target, f"--dest={out}", "--require-hashes", "-r", SHIPPED / "requirements" / name)
    source, wheel = own_source()
    if wheel:
        shutil.copy(wheel, out)
    else:
        pip("wheel", f"--wheel-dir={out}", source)
