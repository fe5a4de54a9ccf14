"""Secrets that are generated on the control host and stay there, whichever tool builds the cluster."""

import hmac
import secrets
import subprocess
from pathlib import Path
from typing import Any

DOCUMENTATION = """
module: trainyard_secrets
short_description: Read the cluster's generated secrets, and make those that are missing
description: Returns C(passwords) by name, and the registry's C(certificate). Use it with C(no_log).
author: trainyard
options:
  names:
    description: The passwords to return.
    type: list
    elements: str
    required: true
  registry_address:
    description: An address for the self-signed certificate, which signs those of the registry's servers.
    type: str
    required: true
"""

FOLDER = Path("/etc/trainyard/secrets")
SEED = FOLDER / "seed"
NOT_YET = "(generated on the first real run)"


def write(file: Path, text: str) -> None:
    unfinished = file.with_suffix(".unfinished")
    unfinished.touch(mode=0o600)
    unfinished.write_text(text)
    unfinished.replace(file)


def make_password(file: Path) -> None:
    """From the seed, so that every control host comes to the same one, also after being away."""
    write(file, hmac.new(SEED.read_bytes(), file.name.encode(), "sha256").hexdigest()[:48])


def make_certificate(file: Path, address: str) -> None:
    unfinished = file.with_suffix(".unfinished")
    command = [
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-days", "3650", "-subj", "/CN=trainyard registry", "-addext", f"subjectAltName=IP:{address}"),
        *("-addext", "keyUsage=digitalSignature,keyCertSign"),
        *("-keyout", str(FOLDER / "registry.key"), "-out", str(unfinished)),
    ]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True, umask=0o077)
    unfinished.replace(file)


def outcome(given: dict[str, Any], only_checks: bool) -> dict[str, object]:
    passwords = {name: FOLDER / name for name in given["names"]}
    certificate = FOLDER / "registry.crt"
    missing = [file for file in (*passwords.values(), certificate) if not file.exists()]
    if not only_checks:
        FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not SEED.exists():
            write(SEED, secrets.token_hex(32))
        for file in missing:
            if file == certificate:
                make_certificate(file, given["registry_address"])
            else:
                make_password(file)

    def read(file: Path) -> str:
        return file.read_text() if file.exists() else NOT_YET

    return {
        "changed": bool(missing) and not (only_checks and SEED.exists()),
        "passwords": {name: read(file) for name, file in passwords.items()},
        "certificate": read(certificate),
    }
