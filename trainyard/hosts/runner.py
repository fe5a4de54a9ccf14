"""Runs a playbook on a site through ansible-runner."""

import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from trainyard.errors import TrainyardError
from trainyard.hosts.events import EventReader
from trainyard.hosts.inventory import SITE_VARIABLE
from trainyard.spec.cluster import Site
from trainyard.spec.project import Project
from trainyard.system import orphans
from trainyard.system.commands import CommandError, run
from trainyard.system.progress import Report

_PLAYBOOK_SECONDS = 6 * 3600  # first builds included


def run_playbook(
    playbook: Path, project: Project, stack: str, site: Site, report: Report, limit: Sequence[str] = (), tags: str = ""
) -> None:
    import ansible_runner

    scratch = Path(tempfile.mkdtemp(prefix="ty-", dir="/tmp"))  # short: it holds sockets
    orphans.cleanups.append(clean_up := functools.partial(_remove_scratch, scratch))
    try:
        (scratch / "site.json").write_text(site.model_dump_json(exclude_unset=True))
        (scratch / "env").mkdir()
        (scratch / "env/settings").write_text("pexpect_timeout: 0.25")  # how often it calls `is_cancelled`
        events = EventReader(report)

        def is_cancelled() -> bool:
            events.report_task()
            return orphans.cancelled.is_set()

        result = ansible_runner.run(
            private_data_dir=str(scratch),
            project_dir=str(project.root),
            playbook=str(playbook),
            extravars={"stack": stack},
            limit=",".join(limit) or None,
            tags=tags or None,
            envvars={
                SITE_VARIABLE: str(scratch / "site.json"),
                "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
                "ANSIBLE_CONFIG": str(project.root / "ansible.cfg"),
                "ANSIBLE_HOST_KEY_CHECKING": "True",
                "ANSIBLE_LOCAL_TEMP": str(scratch / "local"),
                # Its own, since a connection that an earlier run left open would skip the key checks.
                "ANSIBLE_SSH_CONTROL_PATH_DIR": str(scratch / "ssh"),
            },
            suppress_env_files=True,
            event_handler=events,
            cancel_callback=is_cancelled,
            timeout=_PLAYBOOK_SECONDS,
            quiet=True,
        )
    finally:
        orphans.cleanups.remove(clean_up)
        clean_up()
    if result.status != "successful":
        raise TrainyardError(events.explanation() if result.status == "failed" else f"Ansible: {result.status}.")


def _remove_scratch(scratch: Path) -> None:
    for socket in scratch.glob("ssh/*"):
        with suppress(CommandError):
            run("ssh", "-F", "/dev/null", "-O", "exit", "-S", socket, "unused", timeout=5)
    shutil.rmtree(scratch, ignore_errors=True)
