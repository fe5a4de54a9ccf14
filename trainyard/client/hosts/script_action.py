"""The base of the action plugins that pipe their module to the host's Python as a plain script.

Ansible's own wrapper would have the host unpack and compile a megabyte of its library for each task, which takes
several times as long as the work. Such a module uses only the standard library, and has a function `outcome`.
"""

import json
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase


def script_of(action_file: str) -> str:
    """Returns the text of the module that has the action plugin's name."""
    action = Path(action_file)
    return (action.parents[1] / "modules" / action.name).read_text()


class ScriptAction(ActionBase):
    _supports_check_mode = True

    def outcome(self, script: str, given: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        """Calls the script's `outcome` on the host, with the options and whether this is only a check."""
        call = f"print(json.dumps(outcome(json.loads({json.dumps(given)!r}), {bool(self._task.check_mode)})))"
        python = self._templar.template(task_vars["ansible_python_interpreter"])
        command = f"{self._compute_environment_string()} {python} -I -S -X utf8 -"
        answer = self._low_level_execute_command(command, in_data=f"{script}\nimport json\nprint()\n{call}\n".encode())
        if answer["rc"] != 0:
            said = f"{answer['stdout']}\n{answer['stderr']}".strip()
            return {"failed": True, "msg": said or f"Python ended with the status {answer['rc']}."}
        return dict(json.loads(answer["stdout_lines"][-1]))  # a login script may have printed lines before it
