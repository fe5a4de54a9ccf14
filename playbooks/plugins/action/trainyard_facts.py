"""First contact with a host: runs the module of this name, and explains a failure to reach it."""

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from trainyard.hosts.first_contact import explain_failure


class ActionModule(ActionBase):
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            result = self._execute_module(task_vars=task_vars)
        except AnsibleError as error:
            said = str(error)
        else:
            if not result.get("failed"):
                return dict(result)
            said = "\n".join(str(result.get(key) or "") for key in ("msg", "module_stdout", "module_stderr"))
        advice = explain_failure(said, task_vars["ansible_host"], task_vars["cluster"]["ssh"])
        return {"failed": True, "msg": advice}
