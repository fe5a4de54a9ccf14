"""Builds the archives that hosts get, on the machine that runs Ansible."""

from typing import Any

from ansible.plugins.action import ActionBase

from trainyard.artifacts.catalog import HOST_ARCHIVES
from trainyard.artifacts.recipe import ensure_built
from trainyard.errors import TrainyardError
from trainyard.hosts.events import PROGRESS_PREFIX
from trainyard.spec.cluster import Mirrors


class ActionModule(ActionBase):
    _supports_check_mode = True  # only the cache on this machine changes
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        mirrors = Mirrors.model_validate(self._task.args["mirrors"])
        try:
            for archive in HOST_ARCHIVES.values():
                ensure_built(archive, mirrors, lambda message: self._display.display(PROGRESS_PREFIX + message))
        except TrainyardError as error:
            return {"failed": True, "msg": str(error)}
        return {"changed": False}
