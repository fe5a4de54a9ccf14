"""Checks the task's options here, and runs the module of this name on the host."""

from typing import Any

from trainyard.client.hosts.script_action import ScriptAction, script_of

_SCRIPT = script_of(__file__)
_OPTIONS = {"argv": {"type": "list", "elements": "str", "required": True}, "stdin": {"type": "str", "default": ""}}


class ActionModule(ScriptAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        _, given = self.validate_argument_spec(_OPTIONS)
        if self._task.check_mode:
            return {"skipped": True, "stdout": "", "stderr": ""}
        return self.outcome(_SCRIPT, given, task_vars)
