"""Saves a cluster's credentials on the machine that runs Ansible."""

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from trainyard.hosts.access import Access


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        given = self._task.args
        access = Access(Path(given["folder"]), given["stack"])
        changed = access.save(given["admin_conf"], given["namespace"], given["registry"], self._task.check_mode)
        return {"changed": changed}
