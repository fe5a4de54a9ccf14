"""Saves a cluster's credentials on the machine that runs Ansible."""

from typing import Any

from ansible.plugins.action import ActionBase

from trainyard.client.connection.credentials import Credentials
from trainyard.client.hosts.ssh.tunnel import Tunnel


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        given = self._task.args
        access = Credentials.of_inventory(task_vars)
        if "admin_conf" not in given:
            access.save_registry_login(given["registry"])
            return {"changed": False}
        jump = Tunnel(**task_vars["jump"]) if task_vars["jump"] else None
        changed = access.save(given["admin_conf"], given["namespace"], given["registry"], jump, self._task.check_mode)
        return {"changed": changed}
