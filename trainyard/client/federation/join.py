"""`trainyard join`: runs a federation's participant on this machine, with no cluster."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trainyard.client.federation.render import ADAPTER_FILE, adapter, site_variables
from trainyard.common.errors import TrainyardError
from trainyard.pod.federation.invitation import Invitation
from trainyard.spec.federation import Join
from trainyard.spec.loading.document import read_document
from trainyard.spec.loading.problems import StackError, findings_of, key_text
from trainyard.spec.rules.federation import mapping_findings


def join_settings(mapping: Path | None, options: dict[str, Any]) -> Join:
    """Returns validated `join` settings, made from the command's options and an optional mapping file."""
    document = read_document(mapping) if mapping else None
    if document and document.problems:
        raise StackError(document.problems)
    try:
        join = Join.model_validate(options | ({"mapping": document.data} if document else {}))
        findings = list(mapping_findings(join))
    except ValidationError as error:
        findings = list(findings_of(error, Join))
    if findings:
        raise TrainyardError("\n".join(f"{key_text(path)}: {message}" for path, message in findings))
    return join


def run_participant(invitation: Invitation, join: Join, command: list[str]) -> int:
    """Runs the command with `trainyard_federation` on its PYTHONPATH, and returns its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ADAPTER_FILE).write_text(adapter(), encoding="utf-8")
        (file := Path(folder, "invitation")).write_text(invitation.text())
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        try:
            process = subprocess.Popen(
                command, env={**os.environ, **site_variables(join, str(file)), "PYTHONPATH": path}
            )
        except OSError as error:
            raise TrainyardError(f"Cannot start {command[0]}: {error.strerror}.") from None
        signal.signal(signal.SIGINT, lambda *_: None)  # the terminal sends it to the command too
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        status = process.wait()
    return status if status >= 0 else 128 - status
