"""How pip reaches an index: as this machine does, or through `mirrors.pip`."""

import ast
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainyard.client.build.recipe import BUILD_SECONDS
from trainyard.client.system.commands import run
from trainyard.spec.platform.cluster import Sources

_TAKEN = ("index-url", "extra-index-url", "trusted-host", "proxy", "cert", "default-timeout", "timeout")
_CERTIFICATES = "/run/pip/certificates.pem"


@contextmanager
def pip_mounts(mirrors: Sources) -> Iterator[list[str]]:
    """Yields buildah's options that mount pip's settings. An index's URL may hold a password, and no layer gets it."""
    settings = _own_settings() | ({"index-url": mirrors.pip} if mirrors.pip else {})
    certificates = settings.pop("cert", None) or ssl.get_default_verify_paths().cafile
    settings |= {"cert": _CERTIFICATES} if certificates else {}
    settings |= {"disable-pip-version-check": "true", "root-user-action": "ignore", "no-cache-dir": "true"}
    files = {
        "/etc/pip.conf": "".join(["[global]\n", *(f"{key} = {value}\n" for key, value in settings.items())]),
        _CERTIFICATES: Path(certificates).read_text() if certificates else "",
    }
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            (file := Path(folder, Path(path).name)).write_text(text, encoding="utf-8")
            file.chmod(0o444)  # a step may run as any user
        yield [f"--volume={folder}/{Path(path).name}:{path}:ro" for path in files]


def pip(mirrors: Sources, *words: str | Path) -> None:
    """Runs pip on this machine, with `--no-deps`."""
    env = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"} | ({"PIP_INDEX_URL": mirrors.pip} if mirrors.pip else {})
    run(sys.executable, "-m", "pip", *words, "--no-deps", env=env, timeout=BUILD_SECONDS)


def _own_settings() -> dict[str, str]:
    """Returns this machine's pip settings. The environment, which pip lists as `:env:`, overrides pip's files."""
    lines = sorted(run(sys.executable, "-m", "pip", "config", "list").splitlines(), reverse=True)
    pairs = (line.partition(".")[2].partition("=") for line in lines if line.startswith((":env:", "global", "install")))
    return {key: " ".join(ast.literal_eval(value).split()) for key, _, value in pairs if key in _TAKEN}
