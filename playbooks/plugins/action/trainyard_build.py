"""Builds the archives that hosts get, on the machine that runs Ansible."""

from typing import Any

from ansible.plugins.action import ActionBase

from trainyard.artifacts.catalog import host_archives
from trainyard.artifacts.recipe import ensure_built
from trainyard.errors import TrainyardError
from trainyard.hosts.events import PROGRESS_PREFIX
from trainyard.spec.cluster import Sources


class ActionModule(ActionBase):
    _supports_check_mode = True  # only the cache on this machine changes
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        mirrors = Sources.model_validate(task_vars["sources"] | self._task.args.get("mirrors", {}))
        archives = host_archives(task_vars["cluster"]["kubernetes"], "nvidia_toolkit" in task_vars["archives"])
        try:
            for archive in archives.values():
                ensure_built(archive, mirrors, lambda message: self._display.display(PROGRESS_PREFIX + message))
        except TrainyardError as error:
            return {"failed": True, "msg": str(error)}
        return {"changed": False}
