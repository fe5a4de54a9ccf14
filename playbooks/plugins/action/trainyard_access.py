"""Saves a cluster's credentials on the machine that runs Ansible."""

from pathlib import Path

from ansible.plugins.action import ActionBase

from trainyard.hosts.access import Access


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp=None, task_vars=None):
        given = self._task.args
        access = Access(Path(given["folder"]), given["stack"])
        changed = access.save(given["admin_conf"], given["namespace"], given["registry"], self._task.check_mode)
        return {"changed": changed}
