"""Checks the task's options here, and runs the module of this name on the host."""

from typing import Any

from trainyard.client.hosts.script_action import ScriptAction, script_of

_SCRIPT = script_of(__file__)
_OPTIONS = {
    "names": {"type": "list", "elements": "str", "required": True},
    "registry_address": {"type": "str", "required": True},
}


class ActionModule(ScriptAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        return self.outcome(_SCRIPT, self.validate_argument_spec(_OPTIONS)[1], task_vars)
